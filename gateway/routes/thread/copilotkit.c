/* What CopilotKit's runtime protocol has besides runs: discovery and stop. */
#include "gateway/routes/handlers.h"

static cJSON *describe_thread_routes(void)
{
    cJSON *routes = cJSON_CreateObject();
    json_set_boolean(routes, "list", true);
    json_set_boolean(routes, "mutations", true);
    /* CopilotKit's inspector expects /threads/{id}/events to be JSON, and here it is a stream. */
    json_set_boolean(routes, "inspect", false);
    json_set_boolean(routes, "realtimeMetadata", false);
    return routes;
}

void handle_info(struct request *request)
{
    cJSON *agents = cJSON_CreateObject();
    LIST_EACH (const struct agent, agent, request->routes->agents) {
        if (!agent_is_open_to(agent, request->sender))
            continue;
        cJSON *entry = cJSON_CreateObject();
        json_set_string(entry, "name", agent->name);
        json_set_string(entry, "description", agent->description ? agent->description : "");
        json_set_string(entry, "access", agent->is_closed ? "operators" : NULL);
        json_set(agents, agent->name, entry);
    }
    cJSON *single_route = cJSON_CreateObject();
    json_set_boolean(single_route, "resourceOperations", true);
    json_set(single_route, "threadEndpoints", describe_thread_routes());

    cJSON *info = cJSON_CreateObject();
    json_set_string(info, "version", GATEWAY_VERSION);
    json_set_string(info, "mode", "sse");
    json_set_boolean(info, "suggestions", true);
    json_set(info, "agents", agents);
    json_set(info, "threadEndpoints", describe_thread_routes());
    json_set(info, "singleRoute", single_route);
    request_respond(request, 200, info);
}

static void on_stop_judged(struct request *request, const struct thread_reading *reading,
                           const struct signal *signal, const struct verdict *verdict)
{
    (void)reading;
    (void)signal;
    cJSON *body = cJSON_CreateObject();
    json_set_boolean(body, "stopped", verdict->kind == VERDICT_ACCEPTED);
    request_respond(request, 200, body);
}

void handle_stop(struct request *request)
{
    static const struct request_steps steps = {.judged = on_stop_judged, .takes_refusal = true};
    struct error error;
    cJSON *body = request_agent(request, &error)
                      ? input_parse_options(request, "runId, summary, id", &error)
                      : NULL;
    if (body)
        json_set_string(body, "type", "stop");
    struct signal *signal = body ? signal_parse(body, &error) : NULL;
    if (signal)
        request_open_thread(request, signal, NULL, &steps);
    else
        request_fail(request, &error);
}
