#include "node/holder/observer.h"

#include <string.h>

#include "base/log.h"
#include "base/metrics.h"
#include "base/text.h"
#include "core/state/entry.h"
#include "core/state/record.h"

static void log_turn(const char *thread_id, const cJSON *payload)
{
    static const char *const keys[] = {"runId", "agent",      "outcome", "code",
                                       "steps", "durationMs", NULL};
    cJSON *line = cJSON_CreateObject();
    json_set_string(line, "threadId", thread_id);
    for (const char *const *key = keys; *key; key++)
        json_set_copy(line, *key, json_get(payload, *key));
    log_event("turn", line);
    metrics_add(METRIC_TURNS, json_get_string(payload, "outcome"), 1);
}

static void count_attempt(const cJSON *payload)
{
    JSON_EACH (usage, json_get(payload, "usage")) {
        metrics_add(METRIC_TOKENS, "input", json_get_integer(usage, "inputTokens", 0));
        metrics_add(METRIC_TOKENS, "output", json_get_integer(usage, "outputTokens", 0));
    }
    if (json_get(payload, "retryAtMs"))
        metrics_add(METRIC_RETRIES, "model", 1);
    if (json_get(payload, "interrupts"))
        metrics_add(METRIC_WAITS, "approval", cJSON_GetArraySize(json_get(payload, "interrupts")));
}

static void observe(const char *thread_id, const char *type, const cJSON *payload)
{
    if (text_equal(type, RECORD_TASK_FINISHED))
        count_attempt(payload);
    if (text_equal(type, RECORD_TURN_ENDED))
        log_turn(thread_id, payload);
    else if (text_equal(type, RECORD_MODEL_FINISHED) || text_equal(type, RECORD_MODEL_FAILED))
        count_attempt(payload);
    else if (text_equal(type, RECORD_CALL_FAILED))
        metrics_add(METRIC_RETRIES, "tool", 1);
    else if (text_equal(type, RECORD_ANNOUNCEMENT_FAILED))
        metrics_add(METRIC_RETRIES, "webhook", 1);
    else if (json_get(payload, "interrupt"))
        metrics_add(METRIC_WAITS, "approval", 1);
    else if (text_equal(type, RECORD_CALL_PLANNED) && json_get(payload, "client"))
        metrics_add(METRIC_WAITS, "client_tool", 1);
}

void observer_read(const char *thread_id, const struct buffer *lines)
{
    for (const char *cursor = buffer_string(lines); *cursor;) {
        struct entry entry;
        if (*cursor == ENTRY_RECORD && entry_parse(&entry, &cursor)) {
            const char *type = json_get_string(entry.json, "type");
            if (strncmp(type, RECORD_PREFIX, strlen(RECORD_PREFIX)) == 0)
                observe(thread_id, type, json_get(entry.json, "payload"));
            json_free(entry.json);
        } else {
            cursor = strchr(cursor, '\n') + 1;
        }
    }
}
