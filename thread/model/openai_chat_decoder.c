#include "model/openai_chat_decoder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/sse.h"
#include "base/text.h"
#include "model/openai_chat_failure.h"

enum body_form {
    FORM_UNKNOWN,
    FORM_STREAM,
    FORM_DOCUMENT,
};

enum ending {
    ENDING_NONE,
    ENDING_NATURAL,
    ENDING_LENGTH,
    ENDING_FILTERED,
    ENDING_BROKEN,
};

struct openai_chat_decoder {
    openai_chat_output *output;
    void *context;
    const struct list *secrets;

    enum body_form form;
    size_t body_bytes;
    struct sse_reader *reader;
    struct buffer document;
    bool flushing; /* the body is over, so JSON that does not parse was cut */

    struct openai_chat_calls *calls;
    bool has_delta;
    bool has_text;
    enum ending ending; /* from `finish_reason` */
    bool done;          /* `[DONE]` has come */
    struct model_result result;
};

struct openai_chat_decoder *openai_chat_decoder_create(const struct list *secrets,
                                                       openai_chat_output *output, void *context)
{
    struct openai_chat_decoder *decoder = memory_allocate(sizeof *decoder);
    decoder->output = output;
    decoder->context = context;
    decoder->secrets = secrets;
    decoder->reader = sse_reader_create();
    decoder->calls = openai_chat_calls_create(output, context);
    decoder->result = (struct model_result){.retry_after_ms = RETRY_NONE, .usage = USAGE_UNKNOWN};
    return decoder;
}

void openai_chat_decoder_free(struct openai_chat_decoder *decoder)
{
    sse_reader_free(decoder->reader);
    buffer_free(&decoder->document);
    openai_chat_calls_free(decoder->calls);
    free(decoder);
}

static bool wants_more(const struct openai_chat_decoder *decoder)
{
    return !decoder->done && !decoder->result.failed;
}

static void fail(struct openai_chat_decoder *decoder, enum openai_chat_failure failure,
                 const char *message)
{
    openai_chat_failure_set(&decoder->result, failure, message);
}

/* Returns false if there was nothing to report. */
static bool report(struct openai_chat_decoder *decoder, enum model_output_kind kind,
                   const char *text)
{
    if (!text || !text[0])
        return false;
    decoder->has_text = decoder->has_text || kind == MODEL_TEXT;
    decoder->output(decoder->context, &(struct model_output){.kind = kind, .text = text});
    return true;
}

/* Content is a string, except from Mistral, which sends parts and nests its thinking in them. */
static void read_content(struct openai_chat_decoder *decoder, enum model_output_kind kind,
                         const cJSON *content)
{
    if (content && cJSON_IsString(content))
        report(decoder, kind, content->valuestring);
    JSON_EACH (part, content) {
        report(decoder, kind, json_get_string(part, "text"));
        read_content(decoder, MODEL_REASONING, json_get(part, "thinking"));
    }
}

static void read_delta(struct openai_chat_decoder *decoder, const cJSON *delta, bool whole)
{
    decoder->has_delta = true;
    /* A server that knows both names sends the same text under each. */
    if (!report(decoder, MODEL_REASONING, json_get_string(delta, "reasoning_content")))
        report(decoder, MODEL_REASONING, json_get_string(delta, "reasoning"));
    read_content(decoder, MODEL_TEXT, json_get(delta, "content"));
    report(decoder, MODEL_TEXT, json_get_string(delta, "refusal"));
    if (!openai_chat_calls_read(decoder->calls, delta, whole))
        fail(decoder, OPENAI_CHAT_ERROR, "the model made too many tool calls at once");
}

/* `stop` and `tool_calls` are not told apart: Gemini ends a turn of calls with `stop`. */
static enum ending classify_ending(const char *reason)
{
    static const struct {
        const char *reason;
        enum ending ending;
    } endings[] = {
        {"length", ENDING_LENGTH},     {"model_length", ENDING_LENGTH},
        {"max_tokens", ENDING_LENGTH}, {"content_filter", ENDING_FILTERED},
        {"error", ENDING_BROKEN},      {"insufficient_system_resource", ENDING_BROKEN},
        {"abort", ENDING_BROKEN},
    };
    for (size_t index = 0; index < COUNT_OF(endings); index++)
        if (text_equal(reason, endings[index].reason))
            return endings[index].ending;
    return ENDING_NATURAL;
}

static void read_choice(struct openai_chat_decoder *decoder, const cJSON *choice)
{
    const cJSON *delta = json_get(choice, "delta");
    const cJSON *message = json_get(choice, "message");
    /* Beside or after deltas, a message only sums them up. */
    if (message && (decoder->form == FORM_DOCUMENT || (!delta && !decoder->has_delta)))
        read_delta(decoder, message, true);
    else if (delta)
        read_delta(decoder, delta, false);

    /* A later `stop` does not make a cut answer whole. */
    const char *reason = json_get_string(choice, "finish_reason");
    if (reason && reason[0] &&
        (decoder->ending == ENDING_NONE || decoder->ending == ENDING_NATURAL))
        decoder->ending = classify_ending(reason);
}

static void read_usage(struct usage *usage, const cJSON *counts)
{
    if (!counts)
        return;
    usage->input_tokens = json_get_integer(counts, "prompt_tokens", usage->input_tokens);
    usage->output_tokens = json_get_integer(counts, "completion_tokens", usage->output_tokens);
    usage->cached_input_tokens = json_get_integer(json_get(counts, "prompt_tokens_details"),
                                                  "cached_tokens", usage->cached_input_tokens);
    usage->reasoning_tokens = json_get_integer(json_get(counts, "completion_tokens_details"),
                                               "reasoning_tokens", usage->reasoning_tokens);
    /* Some servers count reasoning in the total but not in the completion. */
    int64_t rest = json_get_integer(counts, "total_tokens", -1) - usage->input_tokens;
    if (usage->input_tokens >= 0 && rest >= 0 && rest > usage->output_tokens)
        usage->output_tokens = rest;
}

static void read_chunk(struct openai_chat_decoder *decoder, const cJSON *chunk)
{
    read_usage(&decoder->result.usage, json_get(chunk, "usage"));
    if (openai_chat_failure_is_in_chunk(chunk)) {
        openai_chat_failure_from_chunk(&decoder->result, chunk, decoder->secrets);
        return;
    }
    JSON_EACH (choice, json_get(chunk, "choices"))
        if (json_get_integer(choice, "index", 0) == 0)
            read_choice(decoder, choice);
}

static void fail_for_size(struct openai_chat_decoder *decoder)
{
    char *message = memory_format("the model sent an event of more than %" PRId64
                                  " bytes (limits.modelEventSize)",
                                  limits.model_event_bytes);
    fail(decoder, OPENAI_CHAT_ERROR, message);
    free(message);
}

static void fail_for_json(struct openai_chat_decoder *decoder, struct error *cause)
{
    if (text_equal(cause->code, "request_too_large")) {
        error_prefix(cause, "the model sent an event in which ");
        fail(decoder, OPENAI_CHAT_ERROR, cause->message);
    } else if (!decoder->flushing) {
        fail(decoder, OPENAI_CHAT_ERROR, "the model sent an event that is not JSON");
    }
}

/* A byte that is not UTF-8 costs one character, as it does in a browser, and not the answer. */
static void read_json(struct openai_chat_decoder *decoder, const char *bytes, size_t length,
                      bool is_error)
{
    struct error cause;
    struct buffer text = {0};
    text_from_bytes(&text, bytes, length);
    cJSON *chunk = json_parse_request_text(buffer_string(&text), &cause);
    if (is_error && !chunk)
        chunk = cJSON_CreateString(buffer_string(&text));
    buffer_free(&text);

    if (is_error)
        openai_chat_failure_from_chunk(&decoder->result, chunk, decoder->secrets);
    else if (chunk)
        read_chunk(decoder, chunk);
    else
        fail_for_json(decoder, &cause);
    json_free(chunk);
}

static void read_event(struct openai_chat_decoder *decoder, const struct sse_event *event)
{
    if (strncmp(event->data, "[DONE]", 6) == 0)
        decoder->done = true;
    else if (event->data_length && !text_equal(event->name, "ping"))
        read_json(decoder, event->data, event->data_length, text_equal(event->name, "error"));
}

static void read_stream(struct openai_chat_decoder *decoder, const char *cursor, const char *end)
{
    enum sse_status status = SSE_EVENT;
    while (status == SSE_EVENT && wants_more(decoder)) {
        struct sse_event event;
        status = sse_reader_next(decoder->reader, &cursor, end, &event);
        if (status == SSE_EVENT)
            read_event(decoder, &event);
    }
    if (status == SSE_TOO_LARGE)
        fail_for_size(decoder);
}

/* Goes by the first byte that counts, because servers label both forms wrongly. Returns that byte's
 * place, after any white space and byte order mark. */
static const char *detect_form(struct openai_chat_decoder *decoder, const char *cursor,
                               const char *end)
{
    while (cursor < end && strchr(" \t\r\n\xEF\xBB\xBF", *cursor))
        cursor++;
    if (cursor < end)
        decoder->form = *cursor == '{' || *cursor == '[' ? FORM_DOCUMENT : FORM_STREAM;
    return cursor;
}

bool openai_chat_decoder_feed(struct openai_chat_decoder *decoder, const char *bytes, size_t length)
{
    if (!wants_more(decoder))
        return false;
    const char *end = bytes + length;
    if (decoder->form == FORM_UNKNOWN)
        bytes = detect_form(decoder, bytes, end);

    decoder->body_bytes += length;
    if (decoder->form == FORM_DOCUMENT && decoder->body_bytes > (size_t)limits.model_event_bytes)
        fail_for_size(decoder);
    else if (decoder->body_bytes > OPENAI_CHAT_STREAM_BYTES_MAX)
        fail(decoder, OPENAI_CHAT_ERROR, "the model's answer is too large");
    else if (decoder->form == FORM_DOCUMENT)
        buffer_append(&decoder->document, bytes, (size_t)(end - bytes));
    else
        read_stream(decoder, bytes, end);
    return wants_more(decoder);
}

/* Reads the document, or a last event that lacks its blank line. */
static void flush(struct openai_chat_decoder *decoder)
{
    static const char blank_line[] = "\n\n";
    decoder->flushing = true;
    if (decoder->form != FORM_DOCUMENT) {
        read_stream(decoder, blank_line, blank_line + strlen(blank_line));
        return;
    }
    read_json(decoder, decoder->document.data, decoder->document.length, false);
    if (decoder->has_delta && decoder->ending == ENDING_NONE)
        decoder->ending = ENDING_NATURAL;
}

/* Some servers give no finish reason, but a proxy may also write `[DONE]` after a cut stream. */
static void judge_without_reason(struct openai_chat_decoder *decoder, const char *broken)
{
    bool has_answer = decoder->has_text || openai_chat_calls_count(decoder->calls);
    if (decoder->done && has_answer && openai_chat_calls_are_whole(decoder->calls))
        return;
    char *message = memory_format("the model's answer ended before it was complete%s%s",
                                  broken ? ": " : "", broken ? broken : "");
    fail(decoder, OPENAI_CHAT_UNAVAILABLE, message);
    free(message);
}

/* Cut text is still worth showing. A cut call is not, and would be cut again on a retry. */
static void judge_at_limit(struct openai_chat_decoder *decoder)
{
    if (!openai_chat_calls_are_whole(decoder->calls))
        fail(decoder, OPENAI_CHAT_ERROR, "the model reached its token limit inside a tool call");
    else if (!decoder->has_text && !openai_chat_calls_count(decoder->calls))
        fail(decoder, OPENAI_CHAT_ERROR, "the model reached its token limit before it answered");
}

static void judge(struct openai_chat_decoder *decoder, const char *broken)
{
    switch (decoder->ending) {
    case ENDING_NONE:
        judge_without_reason(decoder, broken);
        break;
    case ENDING_NATURAL:
        if (!openai_chat_calls_close(decoder->calls))
            fail(decoder, OPENAI_CHAT_ERROR, "the model made a tool call without a name");
        break;
    case ENDING_LENGTH:
        judge_at_limit(decoder);
        break;
    case ENDING_FILTERED:
        fail(decoder, OPENAI_CHAT_ERROR, "the provider's content filter stopped the answer");
        break;
    case ENDING_BROKEN:
        fail(decoder, OPENAI_CHAT_UNAVAILABLE, "the provider broke off the answer");
        break;
    }
}

struct model_result openai_chat_decoder_finish(struct openai_chat_decoder *decoder,
                                               const char *broken)
{
    if (wants_more(decoder))
        flush(decoder);
    if (!decoder->result.failed)
        judge(decoder, broken);
    return decoder->result;
}
