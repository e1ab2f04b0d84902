/* What a thread holds now. An unknown thread is an empty one. */
#include <string.h>

#include "base/limits.h"
#include "base/text.h"
#include "gateway/routes/handlers.h"
#include "log/store.h"

enum {
    JOURNAL_PAGE_LENGTH = 1000
};

static cJSON *messages_to_json(const struct list *messages, size_t first, size_t end)
{
    cJSON *array = cJSON_CreateArray();
    for (size_t index = first; index < end; index++)
        json_append(array, message_to_json(messages->items[index], MESSAGE_SHOWN));
    return array;
}

static void send_thread(struct request *request, const struct thread_reading *reading)
{
    const struct state *state = reading->state;
    cJSON *body = cJSON_CreateObject();
    json_set_string(body, "threadId", request->thread_id);
    json_set_string(body, "status", state_status(state));
    json_set(body, "lastTurn", outcome_to_json(state->turn.outcome));
    if (state->offset)
        json_set_string(body, "upstreamThreadId",
                        state_upstream_thread_id(state, request->thread_id));
    json_set(body, "interrupts", state_interrupts(state));
    json_set(body, "pendingToolCallIds", state_pending_call_ids(state));
    struct list messages = {0};
    state_list_queued(state, &messages);
    json_set(body, "queued", messages_to_json(&messages, 0, messages.count));
    list_free(&messages);
    json_set(body, "usage", state->usage ? json_copy(state->usage) : cJSON_CreateArray());
    request_respond(request, 200, body);
}

static cJSON *make_page(const struct request *request, const struct list *messages,
                        struct error *error)
{
    int64_t limit = INT64_MAX;
    if (!input_query_integer(request, "limit", 1, &limit, error))
        return NULL;
    const char *before = input_query(request, "before");
    size_t end = 0;
    for (const struct message *message;
         (message = list_at(messages, end)) && !text_equal(message->id, before);)
        end++;
    if (before && end == messages->count) {
        error_set(error, "invalid_request", "before: the thread has no such message");
        return NULL;
    }
    size_t first = message_list_fit(messages, end, (size_t)limits.snapshot_bytes);
    if (first == end && end > 0)
        first--;
    if (end - first > (size_t)limit)
        first = end - (size_t)limit;

    const struct message *oldest = list_at(messages, first);
    cJSON *page = cJSON_CreateObject();
    json_set(page, "messages", messages_to_json(messages, first, end));
    json_set_string(page, "nextBefore", first > 0 ? oldest->id : NULL);
    return page;
}

static void send_messages(struct request *request, const struct thread_reading *reading)
{
    struct list messages = {0};
    struct error error;
    state_list_messages(reading->state, &messages);
    cJSON *page = make_page(request, &messages, &error);
    list_free(&messages);
    if (page)
        request_respond(request, 200, page);
    else
        request_fail(request, &error);
}

static void send_state(struct request *request, const struct thread_reading *reading)
{
    const cJSON *state = reading->state->transcript.state;
    cJSON *body = cJSON_CreateObject();
    json_set(body, "state", state ? json_copy(state) : cJSON_CreateObject());
    request_respond(request, 200, body);
}

void handle_thread(struct request *request)
{
    static const struct request_steps steps = {.seen = send_thread};
    request_open_thread(request, NULL, NULL, &steps);
}

void handle_messages(struct request *request)
{
    static const struct request_steps steps = {.seen = send_messages};
    request_open_thread(request, NULL, NULL, &steps);
}

void handle_state(struct request *request)
{
    static const struct request_steps steps = {.seen = send_state};
    request_open_thread(request, NULL, NULL, &steps);
}

/* A record that cannot be read is a null, so that a damaged journal can still be inspected. */
static void on_journal(void *context, const struct store_reply *reply)
{
    struct request *request = context;
    if (!request_take_reply(request, reply))
        return;
    cJSON *records = cJSON_CreateArray();
    for (const char *cursor = reply->lines; *cursor;) {
        struct entry entry;
        bool is_read = entry_parse(&entry, &cursor);
        json_append(records, is_read ? entry.json : cJSON_CreateNull());
        if (!is_read)
            cursor = strchr(cursor, '\n') + 1;
    }
    cJSON *result = cJSON_CreateObject();
    json_set(result, "records", records);
    request_respond(request, 200, result);
}

void handle_journal(struct request *request)
{
    struct error error;
    int64_t after_offset = 0;
    if (!input_query_integer(request, "afterOffset", 0, &after_offset, &error)) {
        request_fail(request, &error);
        return;
    }
    request_await_store(request,
                        store_read_journal(node_store(request->routes->node), request->thread_id,
                                           after_offset, JOURNAL_PAGE_LENGTH, on_journal, request));
}
