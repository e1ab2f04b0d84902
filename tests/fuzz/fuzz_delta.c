/* The data of a stream's events, one on each line. Deltas that are read without a parse give just
 * what they give with one, from each model API, from an upstream agent and from the log. */
#include <string.h>

#include "base/limits.h"
#include "base/text.h"
#include "effect/model/anthropic/anthropic.h"
#include "effect/model/openai/openai_chat.h"
#include "effect/model/openai/openai_responses.h"
#include "effect/upstream/response.h"
#include "support/fuzz.h"

enum {
    EVENT_BYTES_MAX = 600, /* small enough for an input to pass it */
    STRINGS_BYTES = 64,
};

static const struct list no_secrets;

static void check_stored(const char *bytes, size_t length)
{
    char strings[STRINGS_BYTES];
    struct event unparsed, parsed;
    struct error error;
    if (!event_read_bare_delta(&unparsed, bytes, length, strings, sizeof strings))
        return;
    cJSON *json = json_parse_stored(bytes, length, &error);
    REQUIRE(event_read(&parsed, json) && !parsed.json && parsed.type == unparsed.type);
    REQUIRE(text_equal(parsed.id, unparsed.id) && text_equal(parsed.text, unparsed.text));
    REQUIRE(parsed.timestamp == unparsed.timestamp);
    json_free(json);
}

/* A line that starts with + comes twice, the second time with 7 for each 1. An event that does
 * nothing, as `between`, makes a reader forget its template, so that it parses the next. */
static struct buffer frame(const char *bytes, size_t length, const char *between)
{
    struct buffer stream = {0};
    for (const char *end = bytes + length, *stop; bytes < end; bytes = stop + (stop < end)) {
        stop = memchr(bytes, '\n', (size_t)(end - bytes));
        stop = stop ? stop : end;
        int count = *bytes == '+' ? 2 : 1;
        bytes += count - 1;
        check_stored(bytes, (size_t)(stop - bytes));
        for (int copy = 0; copy < count; copy++) {
            buffer_append_string(&stream, "data: ");
            for (const char *byte = bytes; byte < stop; byte++)
                buffer_append(&stream, copy && *byte == '1' ? "7" : byte, 1);
            buffer_format(&stream, "\n\n%s", between);
        }
    }
    return stream;
}

static void on_output(void *trace, const struct model_output *output)
{
    buffer_format(trace, "\n%d %zu", output->kind, output->call);
    json_write_string_member(trace, "text", output->text);
    json_write_string_member(trace, "id", output->call_id);
    json_write_member(trace, "data", output->data);
}

static struct buffer decode(const struct model_api *api, const struct buffer *stream)
{
    struct buffer trace = {0};
    struct model_decoder *decoder =
        model_decoder_create(api->dialect, &no_secrets, on_output, &trace);
    model_decoder_feed(decoder, buffer_string(stream), stream->length);
    struct model_result result = model_decoder_finish(decoder, NULL);
    model_decoder_free(decoder);
    cJSON *usage = usage_to_json(&result.usage, "openai", NULL);
    json_write_member(&trace, "usage", usage);
    json_free(usage);
    buffer_format(&trace, "%d %s %s", result.failed, result.error.code, result.error.message);
    return trace;
}

static void on_delta(void *trace, const struct event *event)
{
    event_write(trace, event);
}

static void on_event(void *trace, const cJSON *json)
{
    struct event event;
    if (event_read(&event, json))
        event_write(trace, &event);
    else
        json_write(trace, json);
}

static struct buffer relay(const struct buffer *stream)
{
    struct buffer trace = {0};
    /* Only an event that repeats the request may use the room that this gives. */
    struct response *response = response_create(&no_secrets, EVENT_BYTES_MAX, "made",
                                                (struct response_sink){on_event, on_delta, &trace});
    response_feed(response, 200, buffer_string(stream), stream->length);
    struct upstream_result result =
        response_finish(response, &(struct http_result){.status = 200}, false);
    response_free(response);
    buffer_format(&trace, "%d %s %s", result.failed, result.error.code, result.error.message);
    return trace;
}

static void check_same(struct buffer left, struct buffer right)
{
    REQUIRE(fuzz_same_bytes(&left, &right));
    buffer_free(&left);
    buffer_free(&right);
}

void fuzz_one(const char *bytes, size_t length)
{
    limits.model_event_bytes = EVENT_BYTES_MAX;
    struct buffer stream = frame(bytes, length, "");
    struct buffer of_model = frame(bytes, length, "data: {}\n\n");
    struct buffer of_agent = frame(bytes, length, "data:\n\n");
    check_same(decode(&openai_chat_api, &stream), decode(&openai_chat_api, &of_model));
    check_same(decode(&openai_responses_api, &stream), decode(&openai_responses_api, &of_model));
    check_same(decode(&anthropic_api, &stream), decode(&anthropic_api, &of_model));
    check_same(relay(&stream), relay(&of_agent));
    buffer_free(&stream);
    buffer_free(&of_model);
    buffer_free(&of_agent);
}
