#include "gateway/routes/routes.h"

#include <stdlib.h>
#include <string.h>

#include "agui/fields.h"
#include "base/memory.h"
#include "base/text.h"
#include "gateway/routes/handlers.h"

/* In a pattern, {agent} and {thread} each stand for one percent-encoded segment. */
static const struct route {
    const char *method;
    const char *pattern;
    void (*handle)(struct request *request);
} table[] = {
    {"POST", "/", handle_root},
    {"GET", "/info", handle_info},
    {"POST", "/agent/{agent}", handle_run},
    {"POST", "/agent/{agent}/ask", handle_ask},
    {"POST", "/agent/{agent}/run", handle_work},
    {"POST", "/agent/{agent}/connect", handle_connect},
    {"POST", "/agent/{agent}/suggest", handle_suggest},
    {"POST", "/agent/{agent}/stop/{thread}", handle_stop},
    {"GET", "/threads", handle_list},
    {"GET", "/threads/{thread}", handle_thread},
    {"PATCH", "/threads/{thread}", handle_describe},
    {"DELETE", "/threads/{thread}", handle_delete},
    {"POST", "/threads/{thread}/archive", handle_archive},
    {"GET", "/threads/{thread}/messages", handle_messages},
    {"GET", "/threads/{thread}/state", handle_state},
    {"GET", "/threads/{thread}/events", handle_events},
    {"POST", "/threads/{thread}/signals", handle_signal},
    {"GET", "/healthz", handle_health},
    {"HEAD", "/healthz", handle_health},
    {"GET", "/readyz", handle_readiness},
    {"HEAD", "/readyz", handle_readiness},
};

struct segments {
    const char *agent;
    const char *thread;
};

static bool match(const char *pattern, const char *path, struct segments *segments)
{
    *segments = (struct segments){0};
    while (*pattern) {
        size_t length = strcspn(path, "/");
        if (*pattern == '{' && length > 0) {
            *(pattern[1] == 'a' ? &segments->agent : &segments->thread) = path;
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
    return fits ||
           error_set(error, "invalid_request", "the %s in the path: must be at most %d bytes long",
                     name, FIELD_ID_BYTES_MAX);
}

static void dispatch(struct request *request, const struct route *route,
                     const struct segments *segments)
{
    struct error error;
    if (decode(&request->agent_name, segments->agent, "agent's name", &error) &&
        decode(&request->thread_id, segments->thread, "thread's id", &error))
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

void routes_dispatch(struct request *request, const char *method, const char *target)
{
    char *query = memory_copy_string(target);
    char *path = strsep(&query, "?");
    request->query = cJSON_CreateObject();
    for (char *value; (value = strsep(&query, "&"));) {
        const char *name = strsep(&value, "=");
        struct buffer text = {0};
        if (value && text_percent_decode(&text, value, strlen(value)))
            json_set_string(request->query, name, buffer_string(&text));
        buffer_free(&text);
    }
    find_route(request, method, path);
    free(path);
}
