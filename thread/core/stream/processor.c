#include "core/stream/processor.h"

#include <stdlib.h>
#include <string.h>

#include "agui/fields.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/retry.h"
#include "core/stream/stream_event.h"
#include "core/stream/stream_path.h"

enum {
    SLUG_BYTES_MAX = 64,
    BATCH_LENGTH_MAX = 100,
};

static const struct retry_policy backoff = {INT32_MAX, 250, 2, 60000, 0};
static const char halt_message[] =
    "its events were dropped, since processors keep triggering each other";

bool processor_covers(const cJSON *definition, const char *path)
{
    const char *own = json_get_string(definition, "path");
    return text_equal(own, path) ||
           (own && json_get_boolean(definition, "includeChildren", false) &&
            stream_path_is_below(path, own));
}

bool processor_is_possible(const struct processor_settings *settings, const char *path)
{
    JSON_EACH (definition, settings->declared) {
        if (!path || processor_covers(definition, path))
            return true;
    }
    return settings->url_prefixes.count > 0;
}

static bool is_slug(const char *slug)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    return slug && slug[0] && strlen(slug) <= SLUG_BYTES_MAX && !slug[strspn(slug, allowed)];
}

/* Each prefix has a slash after its host, and a URL cannot climb out of its path. */
bool processor_url_is_allowed(const struct processor_settings *settings, const char *url)
{
    static const char *const detours[] = {"..", "%2e", "%2f", "%5c", "\\"};
    LIST_EACH (const char, prefix, &settings->url_prefixes) {
        bool matches = url && strncmp(url, prefix, strlen(prefix)) == 0;
        for (size_t index = 0; matches && index < COUNT_OF(detours); index++)
            matches = !strcasestr(url + strlen(prefix), detours[index]);
        if (matches)
            return true;
    }
    return false;
}

static cJSON *define(const char *stream, const cJSON *payload, struct error *error)
{
    const char *given = json_get_string(payload, "path");
    char *path = stream_path_parse(given ? given : stream, error);
    cJSON *definition = NULL;
    if (!path) {
        error_prefix(error, ".payload.path: ");
    } else if (!text_equal(path, stream) && !stream_path_is_below(path, stream)) {
        error_set(error, "invalid_request", ".payload.path: must be this stream or one below it");
    } else {
        definition = cJSON_CreateObject();
        json_set_copy(definition, "slug", json_get(payload, "slug"));
        json_set_copy(definition, "url", json_get(payload, "url"));
        json_set_string(definition, "path", path);
        json_set_boolean(definition, "includeChildren",
                         json_get_boolean(payload, "includeChildren", false));
    }
    free(path);
    return definition;
}

bool processor_check_event(const struct processor_settings *settings, const char *path,
                           const cJSON *event, cJSON **definition, struct error *error)
{
    const char *type = json_get_string(event, "type");
    const cJSON *payload = json_get(event, "payload");
    bool deploys = text_equal(type, STREAM_EVENT_DEPLOYED);
    *definition = NULL;
    if (!deploys && !text_equal(type, STREAM_EVENT_REMOVED))
        return true;
    if (!fields_check(payload, stream_event_processor_fields, error))
        return error_prefix(error, ".payload");
    if (!is_slug(json_get_string(payload, "slug")))
        return error_set(error, "invalid_request",
                         ".payload.slug: must be at most %d letters, digits, _ and -",
                         SLUG_BYTES_MAX);
    if (deploys && !processor_url_is_allowed(settings, json_get_string(payload, "url")))
        return error_set(error, "invalid_request",
                         ".payload.url: must start with one of streams.urlPrefixes");
    return !deploys || (*definition = define(path, payload, error));
}

static bool is_thread(const char *path)
{
    char *thread_id = stream_path_thread_id(path);
    bool has_id = thread_id != NULL;
    free(thread_id);
    return has_id;
}

/* Takes `event` over. */
static void route(const struct processor_batch *batch, cJSON *event, const char *path, cJSON *own,
                  cJSON *outbox)
{
    json_set_integer(event, "causationDepth", batch->causation_depth + 1);
    if (text_equal(path, batch->path) && !is_thread(path)) {
        json_append(own, event);
        return;
    }
    char *key = memory_format("%s-%d", batch->key_prefix, cJSON_GetArraySize(outbox));
    if (!json_get(event, "idempotencyKey"))
        json_set_string(event, "idempotencyKey", key);
    json_set_string(event, "streamPath", path);
    json_append(outbox, event);
    free(key);
}

static bool take_event(const struct processor_settings *settings,
                       const struct processor_batch *batch, const cJSON *json, cJSON *own,
                       cJSON *outbox, struct error *error)
{
    const char *given = json_get_string(json, "streamPath");
    if (!given && json_get(json, "streamPath"))
        return error_set(error, "invalid_request", ".streamPath: must be a string");
    char *path = stream_path_parse(given ? given : batch->path, error);
    if (!path)
        return error_prefix(error, ".streamPath: ");
    cJSON *event = stream_event_parse(json, is_thread(path), error);
    cJSON *definition = NULL;
    bool valid = event && processor_check_event(settings, path, event, &definition, error);
    if (valid)
        route(batch, event, path, own, outbox);
    else
        json_free(event);
    json_free(definition);
    free(path);
    return valid;
}

static void halt(const struct processor_batch *batch, cJSON *own, cJSON *outbox)
{
    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "slug", batch->slug);
    json_set_string(payload, "code", "causation_depth");
    json_set_string(payload, "message", halt_message);
    cJSON *event = cJSON_CreateObject();
    json_set_string(event, "type", PROCESSOR_EVENT_HALTED);
    json_set(event, "payload", payload);
    route(batch, event, batch->path, own, outbox);
}

static bool take_events(const struct processor_settings *settings,
                        const struct processor_batch *batch, const cJSON *events, cJSON *own,
                        cJSON *outbox, struct error *error)
{
    if (cJSON_GetArraySize(events) > STREAM_EVENTS_MAX)
        return error_set(error, "invalid_request", ".append: must have at most %d events",
                         STREAM_EVENTS_MAX);
    /* The event that says so is one deeper still, and what it causes is dropped with no new event.
     */
    if (batch->causation_depth == PROCESSOR_DEPTH_MAX && !json_is_empty(events))
        halt(batch, own, outbox);
    size_t index = 0;
    JSON_EACH (json, batch->causation_depth < PROCESSOR_DEPTH_MAX ? events : NULL) {
        if (!take_event(settings, batch, json, own, outbox, error))
            return error_prefix(error, ".append[%zu]", index);
        index++;
    }
    return true;
}

cJSON *processor_advance(const struct processor_settings *settings, const cJSON *cursor,
                         const struct processor_batch *batch, const cJSON *answer, cJSON *own,
                         struct error *error)
{
    static const struct field fields[] = {{"append", FIELD_ARRAY, false}, {0}};
    cJSON *outbox = cJSON_CreateArray();
    if (!fields_check(answer, fields, error) ||
        !take_events(settings, batch, json_get(answer, "append"), own, outbox, error)) {
        error_prefix(error, "its answer");
        json_free(outbox);
        return NULL;
    }
    const cJSON *state = json_member(answer, "state");
    cJSON *next = cJSON_CreateObject();
    json_set_integer(next, "position", batch->last_offset);
    json_set_copy(next, "state", state ? state : json_get(cursor, "state"));
    json_set_copy(next, "outbox", json_is_empty(outbox) ? NULL : outbox);
    if (batch->causation_depth >= PROCESSOR_DEPTH_MAX && !json_is_empty(json_get(answer, "append")))
        json_set_string(next, "error", halt_message);
    json_free(outbox);
    return next;
}

void processor_fail(cJSON *cursor, const char *message, int64_t now_ms, int64_t retry_after_ms)
{
    int64_t count = json_get_integer(cursor, "failures", 0);
    count += count < INT32_MAX - 1;
    json_set_integer(cursor, "failures", count);
    json_set_string(cursor, "error", message);
    /* Retry-After may neither make a hot loop nor outlast a repair by much. */
    int64_t own_ms = retry_next_ms(&backoff, (int)count, 0, now_ms, RETRY_NONE);
    int64_t asked_ms =
        now_ms +
        (retry_after_ms < backoff.interval_max_ms ? retry_after_ms : backoff.interval_max_ms);
    json_set_integer(cursor, "retryAtMs", asked_ms > own_ms ? asked_ms : own_ms);
}

int64_t processor_batch_length(const cJSON *cursor)
{
    int64_t length = BATCH_LENGTH_MAX;
    for (int64_t count = json_get_integer(cursor, "failures", 0); count > 0 && length > 1; count--)
        length /= 2;
    return length;
}
