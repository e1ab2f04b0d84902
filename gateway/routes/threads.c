/* What a thread holds now. An unknown thread is an empty one. */
#include <string.h>
#include <sys/param.h>

#include "base/limits.h"
#include "base/text.h"
#include "gateway/routes/handlers.h"
#include "log/journal.h"
#include "node/status.h"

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

static void on_status(void *context, const struct state *state, const struct error *error)
{
    struct request *request = context;
    request->work = NULL;
    if (error) {
        request_fail(request, error);
        return;
    }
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

static void forget_status(void *work)
{
    status_forget(work);
}

void handle_thread(struct request *request)
{
    if (!request_check_thread(request))
        return;
    request->leave_work = forget_status;
    request->work =
        status_read(request->routes->node, request->thread_id, request->sender, on_status, request);
    if (!request->work)
        request_fail_for_store(request);
}

void handle_messages(struct request *request)
{
    static const struct request_steps steps = {request_has_conversation, .seen = send_messages};
    request_open_thread(request, NULL, NULL, &steps);
}

void handle_state(struct request *request)
{
    static const struct request_steps steps = {.seen = send_state};
    request_open_thread(request, NULL, NULL, &steps);
}

/* A record that cannot be read is a null, so that a damaged journal can still be inspected. */
static void on_journal(void *context, const struct list *records, const struct thread_place *end,
                       const struct error *error)
{
    (void)end;
    struct request *request = context;
    request->work = NULL;
    if (error) {
        request_fail(request, error);
        return;
    }
    cJSON *result = cJSON_CreateObject(), *array = cJSON_AddArrayToObject(result, "records");
    LIST_EACH (const char, text, records) {
        struct error ignored;
        cJSON *record = json_parse_stored(text, strlen(text), &ignored);
        json_append(array, record ? record : cJSON_CreateNull());
    }
    request_respond(request, 200, result);
}

static void forget_journal(void *work)
{
    journal_forget(work);
}

void handle_journal(struct request *request)
{
    struct error error;
    struct journal_range range = {.bytes_max = (size_t)limits.snapshot_bytes, .skips_gaps = true};
    if (!input_query_integer(request, "afterOffset", 0, &range.after_offset, &error)) {
        request_fail(request, &error);
        return;
    }
    if (!request_require_store(request))
        return;
    range.through_offset =
        MIN(range.after_offset, INT64_MAX - JOURNAL_PAGE_LENGTH) + JOURNAL_PAGE_LENGTH;
    request->leave_work = forget_journal;
    request->work = journal_read(node_store(request->routes->node), request->thread_id, range,
                                 on_journal, request);
    if (!request->work)
        request_fail_for_store(request);
}
