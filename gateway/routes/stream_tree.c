/* Which streams there are, and how their processors are doing. */
#include <stdlib.h>
#include <sys/param.h>

#include "base/text.h"
#include "core/stream/stream_path.h"
#include "gateway/routes/handlers.h"
#include "log/paths.h"
#include "log/streams.h"
#include "node/stream/processor_lookup.h"

enum {
    PAGE_LENGTH_MAX = 200
};

/* Sorted paths that share a branch follow one another. */
static cJSON *make_page(const char *ancestor, const struct list *paths, bool has_more)
{
    cJSON *entries = cJSON_CreateArray();
    char *last = NULL;
    LIST_EACH (const char, path, paths) {
        char *entry = stream_path_entry(path, ancestor);
        if (!text_equal(entry, last))
            json_append(entries, cJSON_CreateString(entry));
        free(last);
        last = entry;
    }
    cJSON *page = cJSON_CreateObject();
    json_set(page, "paths", entries);
    json_set(page, "nextCursor", has_more ? cJSON_CreateString(last) : cJSON_CreateNull());
    free(last);
    return page;
}

static void on_paths(void *context, const struct list *paths, bool has_more, bool is_whole)
{
    struct request *request = context;
    request_respond_with_result(request,
                                is_whole ? make_page(request->stream_path, paths, has_more) : NULL);
}

static void forget_paths(void *work)
{
    paths_forget(work);
}

void handle_paths(struct request *request)
{
    struct error error;
    int64_t limit = PAGE_LENGTH_MAX;
    if (!input_query_integer(request, "limit", 1, &limit, &error)) {
        request_fail(request, &error);
        return;
    }
    if (!request_require_store(request))
        return;
    request->leave_work = forget_paths;
    request->work = paths_list(node_store(request->routes->node), request->stream_path,
                               input_query(request, "cursor"), (size_t)MIN(limit, PAGE_LENGTH_MAX),
                               on_paths, request);
    if (!request->work)
        request_fail_for_store(request);
}

/* Its URL is left out, since it may hold a secret. */
static cJSON *describe(const cJSON *definition, const cJSON *cursor, int64_t last_offset)
{
    static const char *const keys[] = {"state", "failures", "error", NULL};
    int64_t position = json_get_integer(cursor, "position", 0);
    cJSON *status = json_copy(definition);
    json_remove(status, "url");
    json_set_integer(status, "position", position);
    json_set_integer(status, "lag", last_offset - position);
    json_set_integer(status, "unsent", cJSON_GetArraySize(json_get(cursor, "outbox")));
    for (const char *const *key = keys; *key; key++)
        json_set_copy(status, *key, json_get(cursor, *key));
    return status;
}

/* The request's `body` holds the definitions meanwhile. */
static void on_cursors(void *context, const struct streams_reply *reply)
{
    struct request *request = context;
    struct error error;
    request->work = NULL;
    if (!streams_check(reply, &error)) {
        request_fail(request, &error);
        return;
    }
    cJSON *cursors = streams_read_cursors(reply);
    cJSON *processors = cJSON_CreateArray();
    JSON_EACH (definition, request->body)
        json_append(processors, describe(definition, json_get(cursors, definition->string),
                                         reply->last_offset));
    JSON_EACH (cursor, cursors) {
        if (json_get(request->body, cursor->string) || !json_get(cursor, "outbox"))
            continue;
        cJSON *removed = cJSON_CreateObject();
        json_set_string(removed, "slug", cursor->string);
        json_set_string(removed, "path", request->stream_path);
        json_set_boolean(removed, "includeChildren", false);
        json_append(processors, describe(removed, cursor, reply->last_offset));
        json_free(removed);
    }
    json_free(cursors);
    cJSON *result = cJSON_CreateObject();
    json_set_string(result, "streamPath", request->stream_path);
    json_set_integer(result, "lastOffset", reply->last_offset);
    json_set(result, "processors", processors);
    request_respond(request, 200, result);
}

static void forget_cursors(void *work)
{
    streams_forget(work);
}

static void on_lookup(void *context, cJSON *definitions)
{
    struct request *request = context;
    struct store *store = node_store(request->routes->node);
    json_free(request->body);
    request->body = definitions;
    request->leave_work = forget_cursors;
    request->work = definitions
                        ? streams_send(streams_begin(store, "cursors", request->stream_path),
                                       on_cursors, request)
                        : NULL;
    if (!request->work)
        request_fail_for_store(request);
}

static void forget_lookup(void *work)
{
    processor_lookup_forget(work);
}

void handle_processors(struct request *request)
{
    if (!request_require_store(request))
        return;
    request->leave_work = forget_lookup;
    request->work =
        processor_lookup_read(request->routes->node, request->stream_path, on_lookup, request);
    if (!request->work)
        request_fail_for_store(request);
}
