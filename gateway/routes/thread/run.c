/* A RunAgentInput in, one run out: AG-UI's HTTP transport, and CopilotKit's variations on it. */
#include "base/memory.h"
#include "base/system/metrics.h"
#include "base/text.h"
#include "gateway/routes/handlers.h"

static void send_event(void *context, const char *json, size_t length)
{
    const struct request *request = context;
    http_stream_send(request->exchange, NULL, json, length);
}

static void on_judged(struct request *request, const struct thread_reading *reading,
                      const struct signal *signal, const struct verdict *verdict)
{
    metrics_add(METRIC_RUNS, verdict_name(verdict->kind), 1);
    request_open_stream(request, send_event);
    view_use_cache(request->view, reading->cache);
    if (view_start_run(request->view, reading->state, signal, verdict))
        request_end_stream(request);
}

static void on_entry(struct request *request, const struct thread_reading *reading,
                     const struct entry *entry)
{
    view_use_cache(request->view, reading->cache);
    view_limit_raw(request->view, http_stream_spare_bytes(request->exchange));
    if (view_follow(request->view, reading->state, entry))
        request_end_stream(request);
}

static void on_delta(void *exchange, const struct bare_delta *delta)
{
    http_stream_send(exchange, NULL, delta->json, delta->json_length);
}

static void start(struct request *request, enum run_mode mode, bool suggests)
{
    static const struct request_steps steps = {request_has_conversation, .judged = on_judged,
                                               .entry = on_entry, .delta = on_delta};
    struct error error;
    const struct agent *agent = request_agent(request, &error);
    bool names_branch = false;
    cJSON *input = agent && input_query_history(request, &names_branch, &error)
                       ? input_parse_body(request, &error)
                       : NULL;
    struct signal *signal = input ? signal_parse_run(input, agent->name, mode, &error) : NULL;
    if (!signal) {
        request_fail(request, &error);
        return;
    }
    if (names_branch)
        signal_use_client_history(signal);
    memory_replace_string(&request->thread_id, signal->thread_id);

    /* In single-route mode and through its runtime, CopilotKit sends suggestions as plain runs. */
    suggests |=
        mode != RUN_ONLY_CONNECTS && text_equal(signal_forced_tool(signal), "copilotkitSuggest");
    if (suggests)
        request_suggest(request, agent, signal, &steps);
    else
        request_open_thread(request, signal, NULL, &steps);
}

void handle_run(struct request *request)
{
    start(request, RUN_RECONNECTS, false);
}

void handle_work(struct request *request)
{
    start(request, RUN_ASKS_FOR_WORK, false);
}

void handle_connect(struct request *request)
{
    start(request, RUN_ONLY_CONNECTS, false);
}

void handle_suggest(struct request *request)
{
    start(request, RUN_ASKS_FOR_WORK, true);
}
