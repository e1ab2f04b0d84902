/* AG-UI's HTTP transport: a RunAgentInput in, one run out. */
#include "base/memory.h"
#include "gateway/routes/handlers.h"

static void send_event(void *context, const char *json, size_t length)
{
    const struct request *request = context;
    http_stream_send(request->exchange, NULL, json, length);
}

static void on_judged(struct request *request, const struct thread_sight *sight,
                      const struct signal *signal, const struct verdict *verdict)
{
    if (verdict->kind == VERDICT_REFUSED) {
        request_fail(request, &verdict->refusal);
        return;
    }
    request_open_stream(request, send_event);
    if (view_start_run(request->view, sight->state, signal, verdict))
        request_end_stream(request);
}

static void on_entry(struct request *request, const struct thread_sight *sight,
                     const struct entry *entry)
{
    if (view_follow(request->view, sight->state, entry))
        request_end_stream(request);
}

static struct signal *parse_input(const struct request *request, struct error *error)
{
    const struct agent *agent = request_agent(request, error);
    cJSON *input = agent ? request_parse_body(request, error) : NULL;
    return input ? signal_parse_run(input, agent->name, error) : NULL;
}

void handle_run(struct request *request)
{
    static const struct request_steps steps = {.judged = on_judged, .entry = on_entry};
    struct error error;
    struct signal *signal = parse_input(request, &error);
    if (!signal) {
        request_fail(request, &error);
        return;
    }
    request->thread_id = memory_copy_string(signal->thread_id);
    request_visit(request, signal, NULL, &steps);
}
