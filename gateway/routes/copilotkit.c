/* What CopilotKit's runtime protocol has besides runs: discovery, stop and single-route mode. */
#include <string.h>

#include "agui/fields.h"
#include "base/memory.h"
#include "base/text.h"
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
    static const struct request_steps steps = {.judged = on_stop_judged};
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

static const struct method {
    const char *name;
    struct field parameters[3];
    const char *parameter_names;
    bool needs_body;
    void (*handle)(struct request *request); /* NULL for a route that the parameters name */
} methods[] = {
    {"info", {{0}}, "", false, handle_info},
    {"agent/run", {{"agentId", FIELD_ID, true}}, "agentId", true, handle_work},
    {"agent/connect", {{"agentId", FIELD_ID, true}}, "agentId", true, handle_connect},
    {"agent/suggest", {{"agentId", FIELD_ID, true}}, "agentId", true, handle_suggest},
    {"agent/stop",
     {{"agentId", FIELD_ID, true}, {"threadId", FIELD_ID, true}},
     "agentId, threadId",
     false,
     handle_stop},
    {"resource/request",
     {{"path", FIELD_STRING, true}, {"httpMethod", FIELD_STRING, true}},
     "path, httpMethod",
     false,
     NULL},
};

static bool check_parameters(const cJSON *parameters, const struct method *method,
                             struct error *error)
{
    if (method->parameters[0].name && !fields_check(parameters, method->parameters, error))
        return error_prefix(error, "params");
    return input_check_members(parameters, method->parameter_names, error) ||
           error_prefix(error, "params.");
}

static const struct method *check_envelope(const cJSON *envelope, struct error *error)
{
    if (!input_check_members(envelope, "method, params, body", error))
        return NULL;
    for (const struct method *method = methods; method < methods + COUNT_OF(methods); method++) {
        if (!text_equal(json_get_string(envelope, "method"), method->name))
            continue;
        if (method->needs_body && !json_get(envelope, "body")) {
            error_set(error, "invalid_request", "body: is required");
            return NULL;
        }
        return check_parameters(json_get(envelope, "params"), method, error) ? method : NULL;
    }
    error_set(error, "invalid_request",
              "method: must be info, agent/run, agent/connect, agent/suggest, agent/stop or "
              "resource/request");
    return NULL;
}

static void open_envelope(struct request *request, const cJSON *envelope)
{
    struct error error;
    const struct method *method = check_envelope(envelope, &error);
    if (!method) {
        request_fail(request, &error);
        return;
    }
    const cJSON *parameters = json_get(envelope, "params");
    const cJSON *body = json_get(envelope, "body");
    request->body = body ? json_copy(body) : cJSON_CreateObject();
    if (method->handle) {
        request->agent_name = memory_copy_string(json_get_string(parameters, "agentId"));
        request->thread_id = memory_copy_string(json_get_string(parameters, "threadId"));
        method->handle(request);
    } else if (strncmp(json_get_string(parameters, "path"), "/threads", strlen("/threads")) == 0) {
        routes_dispatch(request, json_get_string(parameters, "httpMethod"),
                        json_get_string(parameters, "path"));
    } else {
        error_set(&error, "not_found", "params.path: must be a route under /threads");
        request_fail(request, &error);
    }
}

void handle_root(struct request *request)
{
    struct error error;
    cJSON *body = input_parse_body(request, &error);
    if (!body) {
        request_fail(request, &error);
    } else if (json_get(body, "method") && !json_get(body, "threadId")) {
        open_envelope(request, body);
        json_free(body);
    } else {
        request->body = body;
        handle_run(request);
    }
}
