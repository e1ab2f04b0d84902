/* What a thread holds now, and its deletion. An unknown thread is an empty one. */
#include "base/text.h"
#include "core/cost/price.h"
#include "gateway/routes/handlers.h"
#include "node/deletion.h"
#include "view/message_tree.h"

static bool parse_page(const struct request *request, struct message_page *page,
                       struct error *error)
{
    *page = (struct message_page){input_query(request, "before"), INT64_MAX};
    return input_query_integer(request, "limit", 1, &page->limit, error);
}

static bool has_page(const struct request *request, const struct state *state,
                     struct view_cache *cache)
{
    (void)cache;
    struct error error;
    struct message_page page;
    if (state->transcript.unloaded_count == 0 || !parse_page(request, &page, &error))
        return true;
    struct list messages = {0};
    state_list_messages(state, &messages);
    bool is_full = message_page_is_full(&messages, page);
    list_free(&messages);
    return is_full;
}

static void send_messages(struct request *request, const struct thread_reading *reading)
{
    struct error error;
    struct message_page page;
    if (!parse_page(request, &page, &error)) {
        request_fail(request, &error);
        return;
    }
    const struct shared_buffer *body = view_cache_page(reading->cache, reading->state, page);
    if (body) {
        request_respond_bytes(request, 200, "application/json", shared_buffer_data(body),
                              shared_buffer_length(body));
    } else {
        error_set(&error, "invalid_request", "before: the thread has no such message");
        request_fail(request, &error);
    }
}

static void send_tree(struct request *request, const struct thread_reading *reading)
{
    struct error error;
    struct input_range range;
    if (!input_query_range(request, &range, &error)) {
        request_fail(request, &error);
        return;
    }
    struct buffer body = {0};
    message_tree_write_page(&body, reading->state, range.skip_count, range.limit);
    request_respond_bytes(request, 200, "application/json", body.data, body.length);
    buffer_free(&body);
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
    if (request_check_thread(request))
        request_await(request, operation_read_status(request->routes->node, request->thread_id,
                                                     request->sender, request_responder(request)));
}

void handle_messages(struct request *request)
{
    static const struct request_steps steps = {has_page, .seen = send_messages};
    request_open_thread(request, NULL, NULL, &steps);
}

void handle_tree(struct request *request)
{
    static const struct request_steps steps = {request_has_history, .seen = send_tree};
    request_open_thread(request, NULL, NULL, &steps);
}

void handle_state(struct request *request)
{
    static const struct request_steps steps = {.seen = send_state};
    request_open_thread(request, NULL, NULL, &steps);
}

static void add_cost(cJSON *usage, const struct list *prices)
{
    int64_t measures[MEASURE_COUNT] = {0};
    if (!cJSON_IsObject(usage) || !price_find(prices, json_get_string(usage, "model")))
        return;
    price_measure(prices, usage, false, measures);
    json_set(usage, "cost", price_to_json(measures[MEASURE_COST_NANOS]));
}

/* The journal has no money, so these costs are at the present prices. */
static void on_journal_to_price(void *context, cJSON *page, const struct error *error)
{
    struct request *request = context;
    JSON_EACH (record, json_get(page, "records")) {
        const char *type = json_get_string(record, "type");
        if (!type || !text_after(type, "gateway."))
            continue;
        JSON_EACH (usage, json_get(json_get(record, "payload"), "usage"))
            add_cost((cJSON *)usage, request->routes->prices);
    }
    request_responder(request).answered(request, page, error);
}

void handle_journal(struct request *request)
{
    struct error error;
    int64_t after_offset = 0;
    bool is_priced = false;
    if (!input_query_integer(request, "afterOffset", 0, &after_offset, &error) ||
        !input_query_boolean(request, "priced", &is_priced, &error)) {
        request_fail(request, &error);
        return;
    }
    struct operation_listener listener = request_responder(request);
    if (is_priced)
        listener.answered = on_journal_to_price;
    if (request_require_store(request))
        request_await(request, operation_read_journal(request->routes->node, request->thread_id,
                                                      after_offset, listener));
}

static void forget_deletion(void *work)
{
    deletion_forget(work);
}

void handle_delete(struct request *request)
{
    struct error error;
    if (!input_check_options(request, "agentId", &error)) {
        request_fail(request, &error);
    } else if (request_check_thread(request)) {
        request->leave_work = forget_deletion;
        request->work = deletion_start(request->routes->node, request->thread_id, request->sender,
                                       http_header(request->exchange, "traceparent"),
                                       request_responder(request));
    }
}
