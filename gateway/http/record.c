/* The line that each request leaves in the log, and its part in the metrics. */
#include <stdio.h>
#include <string.h>

#include "base/system/clock.h"
#include "base/system/log.h"
#include "base/system/metrics.h"
#include "base/text.h"
#include "gateway/http/internal.h"

enum {
    QUOTED_BYTES_MAX = 2048,

    /* What nginx logs for a request that ended before it was answered. */
    STATUS_UNANSWERED = 499,
};

static void quote(cJSON *members, const char *key, const char *bytes)
{
    if (!bytes)
        return;
    struct buffer text = {0};
    text_from_bytes(&text, bytes, strnlen(bytes, QUOTED_BYTES_MAX));
    json_set_string(members, key, buffer_string(&text));
    buffer_free(&text);
}

void http_record_open(struct http_record *record, const char *method, const char *path,
                      int64_t started_at_ms)
{
    *record = (struct http_record){cJSON_CreateObject(), started_at_ms};
    quote(record->members, "method", method);
    quote(record->members, "path", path);
}

void http_annotate(struct http_exchange *exchange, const char *key, const char *value)
{
    json_set_string(exchange->record.members, key, value);
}

void http_record_refusal(struct http_record *record, const struct error *error)
{
    json_set_string(record->members, "code", error->code);
    metrics_add(METRIC_REFUSALS, error->code, 1);
}

void http_record_close(struct http_record *record, unsigned status)
{
    if (!status)
        status = STATUS_UNANSWERED;
    char label[16];
    snprintf(label, sizeof label, "%u", status);
    metrics_add(METRIC_REQUESTS, label, 1);

    json_set_integer(record->members, "status", status);
    json_set_integer(record->members, "durationMs", clock_steady_ms() - record->started_at_ms);
    log_event("request", record->members);
    record->members = NULL;
}
