#include "node/stream/processor_report.h"

#include <stdlib.h>

#include "base/memory.h"
#include "log/search/failing.h"
#include "log/streams.h"
#include "node/internal.h"
#include "node/stream/processor_lookup.h"

enum {
    FAILING_BELOW_MAX = 20
};

struct processor_report {
    struct node *node;
    struct operation_listener listener;
    char *path;
    cJSON *definitions;
    cJSON *result;
    cJSON *processor;    /* in the result: the one whose streams below are being read */
    cJSON *unread_paths; /* of those streams */

    /* It waits for one of these at a time. */
    struct processor_lookup *lookup;
    struct store_request *script;
    struct failing_query *failing;
};

void processor_report_forget(struct processor_report *report)
{
    processor_lookup_forget(report->lookup);
    store_forget(report->script);
    failing_forget(report->failing);
    json_free(report->definitions);
    json_free(report->result);
    json_free(report->unread_paths);
    free(report->path);
    free(report);
}

/* `error` is NULL if the result is whole. */
static void finish(struct processor_report *report, const struct error *error)
{
    report->listener.answered(report->listener.context, error ? NULL : json_copy(report->result),
                              error);
    processor_report_forget(report);
}

static void fail(struct processor_report *report)
{
    struct error error;
    store_unavailable(&error);
    finish(report, &error);
}

static void read_cursors(struct processor_report *report, const char *path,
                         void (*answered)(void *context, const struct store_reply *reply))
{
    report->script =
        store_send(streams_begin(report->node->store, "cursors", path, NULL), answered, report);
    if (!report->script)
        fail(report);
}

/* Returns NULL if that has ended the report. */
static cJSON *take_cursors(struct processor_report *report, const struct store_reply *reply)
{
    struct error error;
    report->script = NULL;
    if (store_check(reply, &error))
        return streams_read_cursors(reply);
    finish(report, &error);
    return NULL;
}

static void add_progress(cJSON *status, const cJSON *cursor, int64_t last_offset)
{
    int64_t position = json_get_integer(cursor, "position", 0);
    json_set_integer(status, "position", position);
    json_set_integer(status, "lag", last_offset - position);
    json_set_integer(status, "unsent", cJSON_GetArraySize(json_get(cursor, "outbox")));
    json_set_copy(status, "failures", json_get(cursor, "failures"));
    json_set_copy(status, "error", json_get(cursor, "error"));
}

/* Its URL or code is left out, since it may hold a secret. */
static cJSON *describe(const cJSON *definition, const cJSON *cursor, int64_t last_offset)
{
    cJSON *status = json_copy(definition);
    json_remove(status, "url");
    json_remove(status, "code");
    add_progress(status, cursor, last_offset);
    json_set_copy(status, "state", json_get(cursor, "state"));
    json_set_copy(status, "logs", json_get(cursor, "logs"));
    return status;
}

static cJSON *describe_all(const struct processor_report *report, const cJSON *cursors,
                           int64_t last_offset)
{
    cJSON *processors = cJSON_CreateArray();
    JSON_EACH (definition, report->definitions)
        json_append(processors,
                    describe(definition, json_get(cursors, definition->string), last_offset));
    JSON_EACH (cursor, cursors) {
        if (json_get(report->definitions, cursor->string) || !json_get(cursor, "outbox"))
            continue;
        cJSON *removed = cJSON_CreateObject();
        json_set_string(removed, "slug", cursor->string);
        json_set_string(removed, "path", report->path);
        json_set_boolean(removed, "includeChildren", false);
        json_append(processors, describe(removed, cursor, last_offset));
        json_free(removed);
    }
    return processors;
}

static void on_failing(void *context, cJSON *paths);
static void on_cursors_below(void *context, const struct store_reply *reply);

/* Goes on with the first processor from this one on that takes the streams below. */
static void look_below(struct processor_report *report, cJSON *processor)
{
    while (processor && !json_get_boolean(processor, "includeChildren", false))
        processor = processor->next;
    if (!processor) {
        finish(report, NULL);
        return;
    }
    report->processor = processor;
    report->failing = failing_list(report->node->store, json_get_string(processor, "slug"),
                                   report->path, FAILING_BELOW_MAX + 1, on_failing, report);
    if (!report->failing)
        fail(report);
}

static void read_next_below(struct processor_report *report)
{
    const cJSON *path = json_first(report->unread_paths);
    if (path)
        read_cursors(report, path->valuestring, on_cursors_below);
    else
        look_below(report, report->processor->next);
}

static void add_failing(cJSON *processor, const char *path, const cJSON *cursor,
                        int64_t last_offset)
{
    cJSON *status = cJSON_CreateObject();
    json_set_string(status, "streamPath", path);
    add_progress(status, cursor, last_offset);
    if (!json_get(processor, "failingBelow"))
        json_set(processor, "failingBelow", cJSON_CreateArray());
    json_append((cJSON *)json_get(processor, "failingBelow"), status);
}

static void on_cursors_below(void *context, const struct store_reply *reply)
{
    struct processor_report *report = context;
    cJSON *cursors = take_cursors(report, reply);
    if (!cursors)
        return;
    cJSON *path = json_detach(report->unread_paths, report->unread_paths->child);
    const cJSON *cursor = json_get(cursors, json_get_string(report->processor, "slug"));
    /* It may have recovered since the index was read. */
    if (json_get(cursor, "error"))
        add_failing(report->processor, path->valuestring, cursor,
                    reply->head.place.position.offset);
    json_free(path);
    json_free(cursors);
    read_next_below(report);
}

static void on_failing(void *context, cJSON *paths)
{
    struct processor_report *report = context;
    report->failing = NULL;
    json_free(report->unread_paths);
    report->unread_paths = paths;
    cJSON *extra = cJSON_GetArrayItem(paths, FAILING_BELOW_MAX);
    if (extra) {
        json_free(json_detach(paths, extra));
        json_set_boolean(report->processor, "hasMoreFailingBelow", true);
    }
    if (paths)
        read_next_below(report);
    else
        fail(report);
}

static void on_cursors(void *context, const struct store_reply *reply)
{
    struct processor_report *report = context;
    cJSON *cursors = take_cursors(report, reply);
    if (!cursors)
        return;
    int64_t last_offset = reply->head.place.position.offset;
    cJSON *processors = describe_all(report, cursors, last_offset);
    json_free(cursors);
    report->result = cJSON_CreateObject();
    json_set_string(report->result, "streamPath", report->path);
    json_set_integer(report->result, "lastOffset", last_offset);
    json_set(report->result, "processors", processors);
    look_below(report, processors->child);
}

static void on_lookup(void *context, cJSON *definitions)
{
    struct processor_report *report = context;
    report->lookup = NULL;
    report->definitions = definitions;
    if (definitions)
        read_cursors(report, report->path, on_cursors);
    else
        fail(report);
}

struct processor_report *processor_report_start(struct node *node, const char *path,
                                                struct operation_listener listener)
{
    struct processor_report *report = memory_allocate(sizeof *report);
    *report = (struct processor_report){node, listener, .path = memory_copy_string(path)};
    report->lookup = processor_lookup_read(node, path, on_lookup, report);
    if (report->lookup)
        return report;
    processor_report_forget(report);
    return NULL;
}
