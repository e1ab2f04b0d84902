#include "effect/upstream/response.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "agui/intake/intake.h"
#include "base/charset.h"
#include "base/http/sse.h"
#include "base/json/json_template.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/secrets.h"
#include "base/text.h"

enum {
    HEAD_BYTES_MAX = 64 * 1024,
    QUOTE_BYTES_MAX = 400,
    ID_BYTES_MAX = 1024,
    /* LangGraph's snapshot has the conversation once, and its `rawEvent` twice more. */
    REPEATS_MAX = 4,
    REPEATED_BYTES_MAX = 256 * 1024 * 1024,
};

/* Where an event can repeat the request. No client is sent more of these than it can read. */
static const char *const repeating_keys[] = {"snapshot", "messages", "input", "event",
                                             "value",    "rawEvent", NULL};

struct response {
    /* A token needs only these. */
    struct sse_reader *reader;
    struct json_template *template; /* of the last event, if that was a delta */
    struct response_sink sink;
    size_t repeat_count; /* of events that have matched the template */
    bool is_stream;
    bool malformed;
    bool lacks_id;      /* its last event did */
    struct event delta; /* what the intake made of the template's event */

    cJSON *delta_json;                /* which `delta` borrows from */
    const struct sse_event *original; /* of what the intake is being fed */
    const struct list *secrets;
    struct intake *intake;
    struct buffer head; /* the start of the body, until it has shown itself to be a stream */
    char *media_type;
    size_t repeated_bytes_max; /* in one event */
    bool is_saved;
    bool ending;        /* what is read now was cut off by the end of the body */
    struct error error; /* why it is malformed */
};

static void forget_delta(struct response *response)
{
    free(response->template);
    response->template = NULL;
    json_replace(&response->delta_json, NULL);
}

/* A `rawEvent` has the text once more, so no other event would match. */
static void keep_delta(struct response *response, const cJSON *json)
{
    struct event event;
    if (!json_get_filled(json, "delta") || json_get(json, "rawEvent") ||
        !event_read(&event, json) || !event_is_delta(&event))
        return;
    response->template =
        json_template_create(response->original->data, response->original->data_length, "delta",
                             (const char *[]){"timestamp", NULL});
    if (response->template) {
        response->delta_json = json_copy(json);
        event_read(&response->delta, response->delta_json);
    }
}

static void on_clean_event(void *context, const cJSON *json)
{
    struct response *response = context;
    forget_delta(response);
    keep_delta(response, json);
    response->sink.event(response->sink.context, json);
}

static void repeat_delta(struct response *response, const struct json_match *match)
{
    bool has_timestamp = match->number >= 0;
    response->repeat_count++;
    if (!response->delta.json) {
        response->delta.text = match->text;
        if (has_timestamp)
            response->delta.timestamp = match->number;
        response->sink.delta(response->sink.context, &response->delta);
        return;
    }
    json_set_string(response->delta_json, "delta", match->text);
    if (has_timestamp)
        json_set_integer(response->delta_json, "timestamp", match->number);
    response->sink.event(response->sink.context, response->delta_json);
}

struct response *response_create(const struct list *secrets, size_t request_bytes,
                                 const char *id_prefix, struct response_sink sink)
{
    struct response *response = memory_allocate(sizeof *response);
    response->secrets = secrets;
    response->reader = sse_reader_create();
    response->repeated_bytes_max = MIN(REPEATS_MAX * request_bytes, REPEATED_BYTES_MAX);
    sse_reader_allow(response->reader, response->repeated_bytes_max);
    response->sink = sink;
    response->intake = intake_create(id_prefix, on_clean_event, response);
    return response;
}

void response_free(struct response *response)
{
    if (!response)
        return;
    sse_reader_free(response->reader);
    forget_delta(response);
    intake_free(response->intake);
    buffer_free(&response->head);
    free(response->media_type);
    free(response);
}

void response_set_media_type(struct response *response, char *media_type)
{
    free(response->media_type);
    response->media_type = media_type;
}

/* Servers keep a connection alive with empty data, and some end as model providers do. */
static bool is_filler(const struct sse_event *event)
{
    static const char done[] = "[DONE]";
    const char *end = event->data + event->data_length, *rest = text_skip_space(event->data, end);
    if (strncmp(rest, done, strlen(done)) == 0)
        rest += strlen(done);
    return text_skip_space(rest, end) == end;
}

static bool refuse_size(struct response *response, size_t extra_bytes)
{
    return error_set(&response->error, "upstream_malformed",
                     "the agent sent an event of more than %zu bytes (limits.modelEventSize)",
                     (size_t)limits.model_event_bytes + extra_bytes);
}

static bool check_size(struct response *response, const cJSON *json, size_t length)
{
    size_t bytes_max = (size_t)limits.model_event_bytes;
    if (length <= bytes_max)
        return true;
    cJSON *rest = json_borrow_without(cJSON_IsObject(json) ? json : NULL, repeating_keys);
    bool fits = json_size(rest) <= bytes_max;
    json_free(rest);
    return fits || refuse_size(response, 0);
}

/* The match's number is the timestamp, and one of 0 makes a delta that is not bare. */
static bool matches_template(const struct response *response, const struct sse_event *event,
                             struct json_match *match)
{
    return event->data_length <= (size_t)limits.model_event_bytes &&
           json_template_match(response->template, event->data, event->data_length, match) &&
           match->number != 0;
}

static bool take_event(struct response *response, const struct sse_event *event)
{
    struct json_match match;
    if (matches_template(response, event, &match)) {
        response->lacks_id = !event->has_id;
        repeat_delta(response, &match);
        return true;
    }
    forget_delta(response);
    intake_count_repeats(response->intake, response->repeat_count);
    response->repeat_count = 0;
    response->original = event;
    response->is_stream = true;
    buffer_free(&response->head);
    if (is_filler(event))
        return true;
    response->lacks_id = !event->has_id;
    response->is_saved = false;
    cJSON *json = json_parse_request(event->data, event->data_length, &response->error);
    if (!json && text_equal(response->error.code, "request_too_large"))
        return error_prefix(&response->error, "the agent sent an event in which ");
    if (!json)
        return response->ending ||
               error_prefix(&response->error, "the agent sent an event that is not JSON: ");
    bool accepted = check_size(response, json, event->data_length) &&
                    intake_feed(response->intake, json, &response->error);
    json_free(json);
    return accepted;
}

static bool read_events(struct response *response, const char *bytes, size_t length)
{
    const char *end = bytes + length;
    struct sse_event event;
    enum sse_status status;
    while ((status = sse_reader_next(response->reader, &bytes, end, &event)) == SSE_EVENT) {
        if (!take_event(response, &event))
            return false;
    }
    return status == SSE_EXHAUSTED || refuse_size(response, response->repeated_bytes_max);
}

static bool end_events(struct response *response)
{
    forget_delta(response);
    return intake_end(response->intake, &response->error) ||
           error_prefix(&response->error, "the agent's last event is not valid: RUN_FINISHED");
}

bool response_feed(struct response *response, int status, const char *bytes, size_t length)
{
    if (!response->is_stream && response->head.length < HEAD_BYTES_MAX)
        buffer_append(&response->head, bytes, length);
    if (!http_status_is_success(status))
        return response->head.length < HEAD_BYTES_MAX;
    response->malformed = !read_events(response, bytes, length);
    return !response->malformed;
}

const char *response_last_id(const struct response *response)
{
    const char *id = sse_reader_last_id(response->reader);
    bool is_usable =
        id && !response->lacks_id && strlen(id) <= ID_BYTES_MAX && http_headers_bytes_are_valid(id);
    return is_usable ? id : NULL;
}

void response_restart(struct response *response)
{
    sse_reader_restart(response->reader);
    sse_reader_allow(response->reader, response->repeated_bytes_max);
}

cJSON *response_save(struct response *response)
{
    if (response->is_saved)
        return NULL;
    response->is_saved = true;
    return intake_save(response->intake);
}

void response_restore(struct response *response, const char *last_id, const cJSON *saved)
{
    response->is_stream = true;
    sse_reader_set_last_id(response->reader, last_id);
    intake_restore(response->intake, saved);
}

bool response_is_complete(const struct response *response)
{
    if (response->template) /* an item is open */
        return false;
    return intake_has_failed(response->intake) ||
           (!response->malformed && intake_is_complete(response->intake));
}

static void fail_quoting(const struct response *response, const char *code, const char *text,
                         struct upstream_result *result)
{
    struct buffer quote = {0};
    secrets_redact(response->secrets, text, &quote, QUOTE_BYTES_MAX);
    error_set(&result->error, code, "%s", buffer_string(&quote));
    buffer_free(&quote);
}

/* JSON is written afresh, so that escapes cannot hide a secret. */
static void fail_quoting_body(const struct response *response, const char *code,
                              struct upstream_result *result)
{
    struct error ignored;
    struct buffer text = {0};
    charset_quote(&text, response->media_type, buffer_string(&response->head),
                  response->head.length);
    cJSON *json = json_parse_text(buffer_string(&text), &ignored);
    if (json) {
        buffer_truncate(&text, 0);
        json_write(&text, json);
    }
    fail_quoting(response, code, buffer_string(&text), result);
    json_free(json);
    buffer_free(&text);
}

static void judge_status(const struct response *response, const struct http_result *http,
                         struct upstream_result *result)
{
    result->transient = http->transient;
    result->was_refused = http->status != 502 && http->status != 504; /* a proxy's, of its wait */
    if (result->transient)
        result->retry_after_ms = http->retry_after_ms;
    bool is_unavailable = result->transient || http_status_is_transient(http->status);
    fail_quoting_body(response, is_unavailable ? "upstream_unavailable" : "upstream_error", result);
    error_prefix(&result->error, "the agent answered with HTTP status %d%s", http->status,
                 response->head.length ? ": " : "");
}

static void judge_stream(const struct response *response, const char *failure, bool timed_out,
                         struct upstream_result *result)
{
    if (sse_is_other_format(&response->head)) {
        fail_quoting_body(response, "upstream_malformed", result);
        error_prefix(&result->error,
                     "the agent's response is not a stream of server-sent events: ");
    } else if (response->malformed) {
        fail_quoting(response, "upstream_malformed", response->error.message, result);
    } else {
        result->transient = true;
        error_set(&result->error, timed_out ? "upstream_unavailable" : "upstream_truncated",
                  "the agent's response ended before RUN_FINISHED or RUN_ERROR%s%s",
                  failure ? ": " : "", failure ? failure : "");
    }
}

struct upstream_result response_finish(struct response *response, const struct http_result *http,
                                       bool timed_out)
{
    /* Clients accept a last event that lacks its blank line, so there are agents that send one. */
    if (!http->failure && !response->malformed && http_status_is_success(http->status)) {
        response->ending = true;
        response->malformed = !read_events(response, "\n\n", 2) || !end_events(response);
    }
    struct upstream_result result = {
        .failed = !response_is_complete(response),
        .sent = http->sent,
        .retry_after_ms = RETRY_NONE,
    };
    if (!result.failed)
        return result;

    if (http_status_is_success(http->status)) {
        judge_stream(response, http->failure, timed_out, &result);
    } else if (http->status) {
        judge_status(response, http, &result);
    } else {
        result.transient = true;
        error_set(&result.error, "upstream_unavailable", "the agent %s: %s",
                  http->sent ? "did not answer" : "could not be reached",
                  http->failure ? http->failure : "it sent no status");
    }
    return result;
}
