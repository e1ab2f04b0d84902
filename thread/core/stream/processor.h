/* A processor: which streams it covers, and what its answers do to its cursor. */
#pragma once

#include "base/json/json.h"
#include "base/list.h"

enum {
    PROCESSOR_DEPTH_MAX = 32, /* processors in a chain of events */
};

#define PROCESSOR_EVENT_HALTED "processor-halted"

/* As configured. */
struct processor_settings {
    char *secret;             /* signs the requests */
    struct list url_prefixes; /* char: where a deployed one may be */
    int64_t timeout_ms;
    cJSON *declared; /* an array of definitions, or NULL */
};

/* Whether any stream can have a processor; with a path, whether that one can. */
bool processor_is_possible(const struct processor_settings *settings, const char *path);

/* A definition is {slug, url, path, includeChildren}. */
bool processor_covers(const cJSON *definition, const char *path);
bool processor_url_is_allowed(const struct processor_settings *settings, const char *url);

/* Checks an event that is about to be appended to `path`. If it deploys a processor, `*definition`
 * is set, for the caller to free. Fails as stream_event_parse() does. */
bool processor_check_event(const struct processor_settings *settings, const char *path,
                           const cJSON *event, cJSON **definition, struct error *error);

/* A cursor is {position, state?, outbox?, failures?, error?, retryAtMs?}. `outbox` holds the events
 * for other streams and for threads, each with its `streamPath`, until they are appended. */

/* What a processor was sent. */
struct processor_batch {
    const char *slug;
    const char *path;
    int64_t last_offset;
    int64_t causation_depth; /* the least of its events */
    const char *key_prefix;  /* unique to this request */
};

/* Returns the cursor after `answer`, and fills the array `own` with the events that are stored
 * together with it. Returns NULL, and says why, for an answer that cannot be used. */
cJSON *processor_advance(const struct processor_settings *settings, const cJSON *cursor,
                         const struct processor_batch *batch, const cJSON *answer, cJSON *own,
                         struct error *error);

/* Notes a failed attempt, and when the next is due. */
void processor_fail(cJSON *cursor, const char *message, int64_t now_ms, int64_t retry_after_ms);

/* The most events to send next. It shrinks with failures, in case their number is the cause. */
int64_t processor_batch_length(const cJSON *cursor);
