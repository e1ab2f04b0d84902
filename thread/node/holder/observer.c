#include "node/holder/observer.h"

#include "agui/usage.h"
#include "base/system/log.h"
#include "base/system/metrics.h"
#include "core/record/record.h"
#include "node/trace/exporter.h"

static void log_turn(const char *thread_id, const struct record *record, const cJSON *turn)
{
    static const char *const keys[] = {"runId", "agent",      "outcome", "code",
                                       "steps", "durationMs", NULL};
    cJSON *line = cJSON_CreateObject();
    json_set_string(line, "threadId", thread_id);
    for (const char *const *key = keys; *key; key++)
        json_set_copy(line, *key, json_get(record->payload, *key));
    JSON_EACH (member, turn)
        json_set_copy(line, member->string, member);
    log_event("turn", line);
}

static void count_attempt(struct metric_source source, const cJSON *entries, int approval_count)
{
    struct usage usage = usage_sum(entries);
    if (usage.input_tokens >= 0)
        metrics_add_for(source, METRIC_TOKENS, "input", usage.input_tokens);
    if (usage.output_tokens >= 0)
        metrics_add_for(source, METRIC_TOKENS, "output", usage.output_tokens);
    source.model = NULL;
    if (approval_count)
        metrics_add_for(source, METRIC_WAITS, "approval", approval_count);
}

static void observe(struct activity *activity, const char *thread_id, const struct record *record,
                    const cJSON *outline)
{
    struct metric_source source = {json_get_string(outline, "agent"),
                                   json_get_string(outline, "model")};
    switch (record->type) {
    case RECORD_TURN_ENDED:
        log_turn(thread_id, record, json_get(outline, "turn"));
        metrics_add_for(source, METRIC_TURNS, record->turn_ended.outcome, 1);
        activity_count_turn(activity, record->turn_ended.outcome);
        break;
    case RECORD_MODEL_FINISHED:
        count_attempt(source, record->model_finished.settlement.usage,
                      cJSON_GetArraySize(record->model_finished.interrupts));
        break;
    case RECORD_MODEL_FAILED:
        count_attempt(source, record->model_failed.settlement.usage,
                      cJSON_GetArraySize(record->model_failed.interrupts));
        if (record->model_failed.retry_at_ms)
            metrics_add_for(source, METRIC_RETRIES, "model", 1);
        break;
    case RECORD_TASK_FINISHED:
        count_attempt(source, record->task_finished.usage, record->task_finished.interrupt != NULL);
        break;
    case RECORD_CALL_PLANNED:
        if (record->call_planned.interrupt || record->call_planned.client)
            metrics_add_for(source, METRIC_WAITS,
                            record->call_planned.interrupt ? "approval" : "client_tool", 1);
        break;
    case RECORD_CALL_FAILED:
        metrics_add_for(source, METRIC_RETRIES, "tool", 1);
        break;
    case RECORD_ANNOUNCEMENT_FAILED:
        metrics_add_for(source, METRIC_RETRIES, "webhook", 1);
        break;
    default:
        break;
    }
}

void observer_read(struct activity *activity, const char *thread_id, const cJSON *outlines)
{
    struct record record;
    JSON_EACH (outline, outlines) {
        if (record_read(&record, outline, 0))
            observe(activity, thread_id, &record, outline);
        JSON_EACH (span, json_get(outline, "spans"))
            exporter_add(span);
    }
}
