#include "model/failure.h"

#include <stdlib.h>
#include <string.h>

#include "base/http_client.h"
#include "base/memory.h"
#include "base/secrets.h"
#include "base/text.h"

void model_failure_set(struct model_result *result, enum model_failure failure, const char *message)
{
    static const char *const codes[] = {
        [MODEL_UNAVAILABLE] = "model_unavailable",
        [MODEL_RATE_LIMITED] = "model_rate_limited",
        [MODEL_ERROR] = "model_error",
    };
    result->failed = true;
    result->retryable = failure != MODEL_ERROR;
    error_set(&result->error, codes[failure], "%s", message);
}

/* Redacts before the message is cut to size, which could leave half of a secret behind. */
static void set_quoting(struct model_result *result, enum model_failure failure,
                        struct buffer *quote, const struct list *secrets)
{
    struct buffer clean = {0};
    secrets_redact(secrets, buffer_string(quote), &clean, sizeof result->error.message);
    model_failure_set(result, failure, buffer_string(&clean));
    buffer_free(&clean);
    buffer_free(quote);
}

/* The error is usually a member of the document, but may be the document itself, a member of its
 * choice, or inside an array of one. */
static const cJSON *find_error(const cJSON *document)
{
    if (cJSON_IsArray(document) && json_first(document))
        document = json_first(document);
    const cJSON *error = json_get(document, "error");
    if (!error)
        error = json_get(json_first(json_get(document, "choices")), "error");
    return error ? error : document;
}

static void append_description(struct buffer *text, const cJSON *error)
{
    const char *message =
        cJSON_IsString(error) ? error->valuestring : json_get_string(error, "message");
    if (message && message[0])
        buffer_append_string(text, message);
    else
        json_write(text, error);
}

static enum model_failure classify_status(int status)
{
    if (status == 429)
        return MODEL_RATE_LIMITED;
    return http_status_is_transient(status) ? MODEL_UNAVAILABLE : MODEL_ERROR;
}

/* Gemini sends no Retry-After, but a google.rpc.RetryInfo with a delay such as "1.5s". */
static void read_retry_delay(struct model_result *result, const cJSON *error)
{
    JSON_EACH (detail, json_get(error, "details")) {
        const char *delay = json_get_string(detail, "retryDelay");
        size_t length = delay ? strspn(delay, "0123456789.") : 0;
        if (!result->retryable || !length || !text_equal(delay + length, "s"))
            continue;
        char *seconds = memory_require(strndup(delay, length));
        result->retry_after_ms = http_headers_retry_after_ms(NULL, seconds, 0);
        free(seconds);
    }
}

void model_failure_from_status(struct model_result *result, int status, const struct buffer *body,
                               const struct list *secrets)
{
    struct error ignored;
    struct buffer quote = {0};
    cJSON *document = json_parse(buffer_string(body), body->length, &ignored);
    if (document)
        append_description(&quote, find_error(document));
    else
        text_from_bytes(&quote, buffer_string(body), body->length);
    set_quoting(result, classify_status(status), &quote, secrets);
    read_retry_delay(result, find_error(document));
    json_free(document);
    error_prefix(&result->error, "the model answered with HTTP status %d%s", status,
                 body->length ? ": " : "");
}

bool model_failure_is_in_chunk(const cJSON *chunk)
{
    const cJSON *error = find_error(chunk);
    if (error == chunk)
        return text_equal(json_get_string(chunk, "object"), "error") ||
               text_equal(json_get_string(chunk, "type"), "error");
    if (cJSON_IsString(error))
        return error->valuestring[0] != '\0';
    return !json_is_empty(error) && !cJSON_IsFalse(error);
}

/* The response's own status is 200 by now, so servers put the one they meant in a member, either
 * as a number or as a word. */
static int implied_status(const cJSON *error)
{
    static const char *const keys[] = {"code", "status", "status_code", "type"};
    static const struct {
        const char *word;
        int status;
    } words[] = {
        {"rate_limit", 429}, {"resource_exhausted", 429}, {"server_error", 500}, {"internal", 500},
        {"overloaded", 503}, {"unavailable", 503},        {"timeout", 504},      {"api_error", 500},
    };
    for (size_t key = 0; key < COUNT_OF(keys); key++) {
        const char *text = json_get_string(error, keys[key]);
        int64_t number = text ? strtoll(text, NULL, 10) : json_get_integer(error, keys[key], 0);
        if (number >= 400 && number <= 599)
            return (int)number;
        for (size_t word = 0; text && word < COUNT_OF(words); word++)
            if (strcasestr(text, words[word].word))
                return words[word].status;
    }
    return 0;
}

void model_failure_from_chunk(struct model_result *result, const cJSON *chunk,
                              const struct list *secrets)
{
    const cJSON *error = find_error(chunk);
    struct buffer quote = {0};
    append_description(&quote, error);
    set_quoting(result, classify_status(implied_status(error)), &quote, secrets);
    read_retry_delay(result, error);
    error_prefix(&result->error, "the model reported an error: ");
}
