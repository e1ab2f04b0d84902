#include "gateway/routes/routes.h"

#include <stdlib.h>
#include <string.h>

#include "agui/fields.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/stream/stream_path.h"
#include "gateway/http/syntax/query.h"
#include "gateway/routes/handlers.h"

enum {
    TARGET_BYTES_MAX = 8 * 1024 /* of a request in another's body */
};

enum access {
    ACCESS_USER, /* and the thread, if there is one, is checked when it is read */
    ACCESS_OPERATOR,
    ACCESS_PUBLIC,
};

static void handle_root(struct request *request);

/* In a pattern, a name in braces stands for one percent-encoded segment, and * for the
 * path of a stream. */
static const struct route {
    const char *method;
    const char *pattern;
    void (*handle)(struct request *request);
    enum access access;
    const char *parameters; /* of its query; NULL takes any, as probes and pages add their own */
} table[] = {
    {"POST", "/", handle_root, ACCESS_USER, "history"},
    {"GET", "/info", handle_info, ACCESS_USER, ""},
    {"POST", "/agent/{agent}", handle_run, ACCESS_USER, "history"},
    {"POST", "/agent/{agent}/ask", handle_ask, ACCESS_USER, ""},
    {"POST", "/agent/{agent}/run", handle_work, ACCESS_USER, "history"},
    {"POST", "/agent/{agent}/connect", handle_connect, ACCESS_USER, ""},
    {"POST", "/agent/{agent}/suggest", handle_suggest, ACCESS_USER, ""},
    {"POST", "/agent/{agent}/stop/{thread}", handle_stop, ACCESS_USER, ""},
    {"POST", "/agent/{agent}/chat", handle_chat, ACCESS_USER, "history, version"},
    {"GET", "/agent/{agent}/chat/{thread}/stream", handle_chat_stream, ACCESS_USER,
     "history, version"},
    {"GET", "/agent/{agent}/chat/{thread}/messages", handle_chat_messages, ACCESS_USER,
     "before, limit, history, version"},
    {"GET", "/agent/{agent}/chat/{thread}/tree", handle_chat_tree, ACCESS_USER,
     "cursor, limit, history, version"},
    {"GET", "/threads", handle_list, ACCESS_USER,
     "owner, tenant, agentId, parentId, includeArchived, includeSidebars, status, feedback, "
     "metadata.*, q, limit, cursor"},
    {"POST", "/threads", handle_create, ACCESS_USER, ""},
    {"GET", "/threads/{thread}", handle_thread, ACCESS_USER, ""},
    {"PATCH", "/threads/{thread}", handle_describe, ACCESS_USER, ""},
    {"DELETE", "/threads/{thread}", handle_delete, ACCESS_USER, ""},
    {"POST", "/threads/{thread}/archive", handle_archive, ACCESS_USER, ""},
    {"GET", "/threads/{thread}/messages", handle_messages, ACCESS_USER, "before, limit"},
    {"POST", "/threads/{thread}/fork", handle_fork, ACCESS_USER, ""},
    {"POST", "/threads/{thread}/conclusion", handle_conclusion, ACCESS_USER, ""},
    {"GET", "/threads/{thread}/tree", handle_tree, ACCESS_USER, "cursor, limit"},
    {"GET", "/threads/{thread}/row", handle_row, ACCESS_USER, ""},
    {"GET", "/threads/{thread}/state", handle_state, ACCESS_USER, ""},
    {"GET", "/threads/{thread}/events", handle_events, ACCESS_USER, "lastEventId"},
    {"POST", "/threads/{thread}/signals", handle_signal, ACCESS_USER, ""},
    {"POST", "/threads/{thread}/feedback", handle_rating, ACCESS_USER, ""},
    {"GET", "/threads/{thread}/feedback", handle_ratings, ACCESS_USER, ""},
    {"GET", "/threads/{thread}/journal", handle_journal, ACCESS_OPERATOR, "afterOffset, priced"},
    {"POST", "/files", handle_upload, ACCESS_USER, "name"},
    {"GET", "/files/{file}", handle_download, ACCESS_USER, ""},
    {"GET", "/usage", handle_usage, ACCESS_USER, "from, to, tenant, user, agent, model, groupBy"},
    {"GET", "/users/{user}/export", handle_export, ACCESS_USER, "tenant"},
    {"DELETE", "/users/{user}", handle_erase, ACCESS_USER, "tenant"},
    {"GET", "/users/{user}/erasure", handle_erasure, ACCESS_USER, "tenant"},
    {"GET", "/tenants/{tenant}/export", handle_export, ACCESS_USER, ""},
    {"DELETE", "/tenants/{tenant}", handle_erase, ACCESS_OPERATOR, ""},
    {"GET", "/tenants/{tenant}/erasure", handle_erasure, ACCESS_USER, ""},
    {"POST", "/api/streams*", handle_append, ACCESS_OPERATOR, ""},
    {"GET", "/api/streams*", handle_stream, ACCESS_OPERATOR,
     "afterOffset, beforeOffset, includeChildren, lastEventId"},
    {"DELETE", "/api/streams*", handle_stream_delete, ACCESS_OPERATOR, ""},
    {"GET", "/api/paths*", handle_paths, ACCESS_OPERATOR, "limit, cursor"},
    {"GET", "/api/processors*", handle_processors, ACCESS_OPERATOR, ""},
    {"GET", "/activity", handle_activity, ACCESS_OPERATOR, "hours"},
    {"GET", "/metrics", handle_metrics, ACCESS_OPERATOR, ""},
    {"GET", "/openapi.json", handle_openapi, ACCESS_PUBLIC, NULL},
    {"GET", "/console", handle_console, ACCESS_PUBLIC, NULL},
    {"GET", "/console/{asset}", handle_console, ACCESS_PUBLIC, NULL},
    {"GET", "/healthz", handle_health, ACCESS_PUBLIC, NULL},
    {"HEAD", "/healthz", handle_health, ACCESS_PUBLIC, NULL},
    {"GET", "/readyz", handle_readiness, ACCESS_PUBLIC, NULL},
    {"HEAD", "/readyz", handle_readiness, ACCESS_PUBLIC, NULL},
};

struct segments {
    const char *agent;
    const char *thread;
    const char *party;
    const char *stream;
};

static const char **find_segment(struct segments *segments, const char *pattern)
{
    if (text_after(pattern, "{agent}"))
        return &segments->agent;
    return text_after(pattern, "{thread}") ? &segments->thread : &segments->party;
}

static bool match(const char *pattern, const char *path, struct segments *segments)
{
    *segments = (struct segments){0};
    while (*pattern) {
        size_t length = strcspn(path, "/");
        if (*pattern == '*') {
            segments->stream = path;
            return length == 0;
        }
        if (*pattern == '{' && length > 0) {
            *find_segment(segments, pattern) = path;
            path += length;
            pattern = strchr(pattern, '}') + 1;
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return !*path || strcmp(path, "/") == 0;
}

static bool decode(char **text, const char *segment, const char *name, struct error *error)
{
    if (!segment)
        return true;
    struct buffer decoded = {0};
    bool valid = text_percent_decode(&decoded, segment, strcspn(segment, "/"));
    bool fits = decoded.length <= FIELD_ID_BYTES_MAX;
    *text = buffer_take(&decoded);
    if (!valid)
        return error_set(error, "invalid_request",
                         "the %s in the path: must be percent-encoded UTF-8", name);
    return fits || error_set(error, "invalid_request",
                             "the %s in the path: must be at most %d bytes long (limits.idLength)",
                             name, FIELD_ID_BYTES_MAX);
}

static bool authorize(struct request *request, enum access access, struct error *error)
{
    if (access == ACCESS_PUBLIC)
        return true;
    request->sender = http_sender(request->exchange, error);
    if (!request->sender)
        return false;
    return access == ACCESS_USER || request->sender->is_operator ||
           error_set(error, "forbidden", "this route is for operators");
}

static bool check_input(struct request *request, const struct route *route, struct error *error)
{
    return !route->parameters ||
           (input_check_query(request, route->parameters, error) &&
            (!text_equal(route->method, "GET") || input_check_options(request, "", error)));
}

static void dispatch(struct request *request, const struct route *route,
                     const struct segments *segments)
{
    struct error error;
    if (authorize(request, route->access, &error) && check_input(request, route, &error) &&
        decode(&request->agent_name, segments->agent, "agent's name", &error) &&
        decode(&request->thread_id, segments->thread, "thread's id", &error) &&
        decode(&request->party, segments->party, "id", &error) &&
        (!segments->stream || (request->stream_path = stream_path_parse(segments->stream, &error))))
        route->handle(request);
    else
        request_fail(request, &error);
}

static void find_route(struct request *request, const char *method, const char *path)
{
    struct buffer allowed = {0};
    for (size_t index = 0; index < COUNT_OF(table); index++) {
        struct segments segments;
        if (!match(table[index].pattern, path, &segments))
            continue;
        if (strcmp(table[index].method, method) == 0) {
            buffer_free(&allowed);
            dispatch(request, &table[index], &segments);
            return;
        }
        buffer_format(&allowed, "%s%s", allowed.length ? ", " : "", table[index].method);
    }

    struct error error;
    if (allowed.length) {
        http_add_header(request->exchange, "Allow", allowed.data);
        error_set(&error, "method_not_allowed", "this route takes %s", allowed.data);
    } else {
        error_set(&error, "not_found", "there is no such route; runs are posted to /");
    }
    buffer_free(&allowed);
    request_fail(request, &error);
}

void routes_handle(void *context, struct http_exchange *exchange)
{
    find_route(request_create(context, exchange), http_method(exchange), http_path(exchange));
}

/* Routes a request that came in another's body. `target` is a path with an optional query. */
static void find_inner_route(struct request *request, const char *method, const char *target)
{
    struct error error;
    if (strlen(target) > TARGET_BYTES_MAX) {
        error_set(&error, "invalid_request", "params.path: must be at most %d bytes long",
                  TARGET_BYTES_MAX);
        request_fail(request, &error);
        return;
    }
    char *path = memory_format("%.*s", (int)strcspn(target, "?"), target);
    request->query = http_query_parse(target);
    find_route(request, method, path);
    free(path);
}

/* CopilotKit's single-route mode, in which the body of a POST to / names the route. */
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
        find_inner_route(request, json_get_string(parameters, "httpMethod"),
                         json_get_string(parameters, "path"));
    } else {
        error_set(&error, "not_found", "params.path: must be a route under /threads");
        request_fail(request, &error);
    }
}

static void handle_root(struct request *request)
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
