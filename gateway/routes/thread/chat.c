/* The AI SDK's useChat: UI messages in, and a stream of one answer or the history out. */
#include "base/memory.h"
#include "base/system/metrics.h"
#include "base/system/random.h"
#include "base/text.h"
#include "gateway/routes/handlers.h"
#include "view/chat/chat_history.h"
#include "view/chat/chat_tree.h"
#include "view/chat/chat_view.h"

/* The SDK puts the query of its `api` on every route. */
struct options {
    bool uses_client_history;
    bool is_version_7;
};

static bool parse_options(const struct request *request, struct options *options,
                          struct error *error)
{
    const char *version = input_query(request, "version");
    options->is_version_7 = text_equal(version, "7");
    if (!input_query_history(request, &options->uses_client_history, error))
        return false;
    return !version || options->is_version_7 || text_equal(version, "6") ||
           error_set(error, "invalid_request", "version: must be 6 or 7");
}

static void send_chunk(void *context, const char *json, size_t length)
{
    const struct request *request = context;
    http_stream_send(request->exchange, NULL, json, length);
}

static void free_view(void *view)
{
    chat_view_free(view);
}

static void create_view(struct request *request, const struct chat_input *input,
                        struct options options)
{
    request->data = chat_view_create(input, options.is_version_7, send_chunk, request);
    request->free_data = free_view;
}

static void act_on(struct request *request, enum chat_progress progress)
{
    if (progress == CHAT_ENDED)
        request_end_stream(request);
    else if (progress == CHAT_NEEDS_RESUME)
        request_break_stream(request);
}

static void start_stream(struct request *request, const struct state *state,
                         const struct verdict *verdict)
{
    http_add_header(request->exchange, "X-Vercel-AI-UI-Message-Stream", "v1");
    request_open_stream(request, NULL);
    act_on(request, chat_view_start(request->data, state, verdict));
}

static bool has_answer(const struct request *request, const struct state *state,
                       struct view_cache *cache)
{
    (void)request;
    (void)cache;
    return chat_view_has_enough(state);
}

static void on_judged(struct request *request, const struct thread_reading *reading,
                      const struct signal *signal, const struct verdict *verdict)
{
    (void)signal;
    metrics_add(METRIC_RUNS, verdict_name(verdict->kind), 1);
    start_stream(request, reading->state, verdict);
}

static void on_seen(struct request *request, const struct thread_reading *reading)
{
    if (chat_view_has_answer(reading->state))
        start_stream(request, reading->state, NULL);
    else
        request_respond_bytes(request, 204, NULL, "", 0);
}

static void on_entry(struct request *request, const struct thread_reading *reading,
                     const struct entry *entry)
{
    act_on(request, chat_view_follow(request->data, reading->state, entry));
}

static void on_delta(void *view, const struct bare_delta *delta)
{
    chat_view_continue(view, delta->text, delta->text_length);
}

static bool find_sink(const struct request *request, const struct event *like,
                      struct delta_sink *sink)
{
    *sink = (struct delta_sink){on_delta, request->data};
    return chat_view_can_continue(request->data, like);
}

static const struct request_steps stream_steps = {has_answer, on_seen, on_judged, .entry = on_entry,
                                                  .find_sink = find_sink};

static bool parse_input(struct request *request, struct options options, struct chat_input *input,
                        struct error *error)
{
    char run_id[RANDOM_TOKEN_BYTES];
    random_token(run_id);
    cJSON *body = input_parse_body(request, error);
    bool is_valid =
        body && chat_input_parse(input, body, options.uses_client_history, run_id, error);
    json_free(body);
    return is_valid;
}

void handle_chat(struct request *request)
{
    struct error error;
    struct options options;
    struct chat_input input;
    const struct agent *agent = request_agent(request, &error);
    if (!agent || !parse_options(request, &options, &error) ||
        !parse_input(request, options, &input, &error)) {
        request_fail(request, &error);
        return;
    }
    create_view(request, &input, options);
    struct signal *signal = signal_parse_run(input.run, agent->name, RUN_RECONNECTS, &error);
    bool regenerates = input.regenerates;
    input.run = NULL;
    chat_input_free(&input);
    if (!signal) {
        request_fail(request, &error);
        return;
    }
    if (options.uses_client_history)
        signal_use_client_history(signal);
    if (regenerates)
        signal_regenerate(signal);
    memory_replace_string(&request->thread_id, signal->thread_id);
    request_open_thread(request, signal, NULL, &stream_steps);
}

void handle_chat_stream(struct request *request)
{
    struct error error;
    struct options options;
    if (!request_agent(request, &error) || !parse_options(request, &options, &error)) {
        request_fail(request, &error);
        return;
    }
    create_view(request, NULL, options);
    request_open_thread(request, NULL, NULL, &stream_steps);
}

static bool has_page(const struct request *request, const struct state *state,
                     struct view_cache *cache)
{
    (void)cache;
    const struct message_page *page = request->data;
    return chat_history_has_page(state, *page);
}

static void send_page(struct request *request, const struct thread_reading *reading)
{
    struct error error;
    const struct message_page *page = request->data;
    cJSON *body = chat_history_page(reading->state, *page);
    if (body) {
        request_respond(request, 200, body);
        return;
    }
    error_set(&error, "invalid_request", "before: the conversation has no such user message");
    request_fail(request, &error);
}

void handle_chat_messages(struct request *request)
{
    static const struct request_steps steps = {has_page, .seen = send_page};
    struct error error;
    struct options options;
    struct message_page *page = memory_allocate(sizeof *page);
    *page = (struct message_page){input_query(request, "before"), INT64_MAX};
    request->data = page;
    if (request_agent(request, &error) && parse_options(request, &options, &error) &&
        input_query_integer(request, "limit", 1, &page->limit, &error))
        request_open_thread(request, NULL, NULL, &steps);
    else
        request_fail(request, &error);
}

static void send_tree(struct request *request, const struct thread_reading *reading)
{
    struct error error;
    struct input_range range;
    if (input_query_range(request, &range, &error))
        request_respond(request, 200,
                        chat_tree_page(reading->state, range.skip_count, range.limit));
    else
        request_fail(request, &error);
}

void handle_chat_tree(struct request *request)
{
    static const struct request_steps steps = {request_has_history, .seen = send_tree};
    struct error error;
    struct options options;
    if (request_agent(request, &error) && parse_options(request, &options, &error))
        request_open_thread(request, NULL, NULL, &steps);
    else
        request_fail(request, &error);
}
