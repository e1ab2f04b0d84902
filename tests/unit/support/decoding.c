#include "decoding.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "test.h"

enum {
    SPLIT_BYTES_MAX = 4096 /* a longer body is only read whole and a byte at a time */
};

struct answer {
    struct buffer text;
    struct buffer reasoning;
    struct {
        struct buffer head; /* name#id */
        struct buffer arguments;
        struct buffer data;
    } calls[MODEL_CALLS_MAX + 1];
    size_t call_count;
    struct buffer data;
    struct model_result result;
};

static void on_output(void *context, const struct model_output *output)
{
    struct answer *answer = context;
    if (output->kind == MODEL_ANSWER_DATA) {
        json_write(&answer->data, output->data);
        return;
    }
    assert_true(output->kind == MODEL_CALL_DATA || output->text[0]);
    if (output->kind == MODEL_TEXT || output->kind == MODEL_REASONING) {
        buffer_append_string(output->kind == MODEL_TEXT ? &answer->text : &answer->reasoning,
                             output->text);
    } else if (output->kind == MODEL_CALL) {
        assert_int_equal(output->call, answer->call_count++);
        buffer_format(&answer->calls[output->call].head, "%s#%s", output->text,
                      output->call_id ? output->call_id : "");
    } else {
        assert_true(output->call < answer->call_count);
        if (output->kind == MODEL_CALL_DATA)
            json_write(&answer->calls[output->call].data, output->data);
        else
            buffer_append_string(&answer->calls[output->call].arguments, output->text);
    }
}

/* Feeds `first` bytes, and then the rest in pieces of `step`. */
static struct answer *decode(const struct model_api *api, const struct buffer *body, size_t first,
                             size_t step)
{
    struct answer *answer = memory_allocate(sizeof *answer);
    struct list secrets = {0};
    list_append(&secrets, "sk-secret");
    struct model_decoder *decoder = model_decoder_create(api->dialect, &secrets, on_output, answer);
    model_decoder_feed(decoder, body->data, first);
    for (size_t offset = first; offset < body->length; offset += step)
        model_decoder_feed(decoder, body->data + offset,
                           step < body->length - offset ? step : body->length - offset);
    answer->result = model_decoder_finish(decoder, NULL);
    model_decoder_free(decoder);
    list_free(&secrets);
    return answer;
}

/* Frees the answer. */
static char *summarize(struct answer *answer)
{
    struct buffer summary = {0};
    if (answer->reasoning.length)
        buffer_format(&summary, " (%s)", answer->reasoning.data);
    if (answer->text.length)
        buffer_format(&summary, " %s", answer->text.data);
    for (size_t index = 0; index < answer->call_count; index++) {
        struct buffer *pieces[] = {&answer->calls[index].head, &answer->calls[index].arguments,
                                   &answer->calls[index].data};
        for (size_t piece = 0; piece < COUNT_OF(pieces); piece++) {
            if (pieces[piece]->length)
                buffer_format(&summary, " %s", pieces[piece]->data);
            buffer_free(pieces[piece]);
        }
    }
    if (answer->data.length)
        buffer_format(&summary, " %s", answer->data.data);
    buffer_free(&answer->data);
    if (answer->result.failed) {
        buffer_format(&summary, " !%s", answer->result.error.code);
        assert_int_equal(answer->result.retryable,
                         !text_equal(answer->result.error.code, "model_error") &&
                             !answer->result.overflowed);
    }
    if (answer->result.incomplete)
        buffer_format(&summary, " ~%s", answer->result.error.code);
    buffer_consume(&summary, summary.length ? 1 : 0);
    buffer_free(&answer->text);
    buffer_free(&answer->reasoning);
    free(answer);
    return buffer_take(&summary);
}

static void expect_summary(struct answer *answer, const char *expected)
{
    char *summary = summarize(answer);
    assert_string_equal(summary, expected);
    free(summary);
}

static void expect_in_any_pieces(const struct model_api *api, const struct buffer *body,
                                 const char *expected)
{
    expect_summary(decode(api, body, body->length, 1), expected);
    expect_summary(decode(api, body, 0, 1), expected);
    for (size_t first = 1; body->length <= SPLIT_BYTES_MAX && first < body->length; first++)
        expect_summary(decode(api, body, first, body->length), expected);
}

static struct buffer unquote(const char *quoted)
{
    struct buffer text = {0};
    buffer_append_string(&text, quoted);
    for (char *quote = text.data; (quote = strchr(quote, '\''));)
        *quote = '"';
    return text;
}

void decoding_expect(const struct model_api *api, const char *quoted_body,
                     const char *quoted_summary)
{
    struct buffer body = unquote(quoted_body);
    struct buffer summary = unquote(quoted_summary);
    expect_in_any_pieces(api, &body, summary.data);
    buffer_free(&summary);
    buffer_free(&body);
}

struct model_result decoding_result(const struct model_api *api, const char *quoted_body)
{
    struct buffer body = unquote(quoted_body);
    struct answer *answer = decode(api, &body, body.length, 1);
    struct model_result result = answer->result;
    free(summarize(answer));
    buffer_free(&body);
    return result;
}

static void expect_recorded(const struct answer *answer, const cJSON *expected)
{
    assert_int_equal(answer->result.failed, json_get_boolean(expected, "error", false));
    if (answer->result.failed)
        return;
    assert_true(answer->result.usage.input_tokens > 0 && answer->result.usage.output_tokens > 0);
    assert_string_equal(buffer_string(&answer->text), json_get_string(expected, "text"));
    assert_string_equal(buffer_string(&answer->reasoning), json_get_string(expected, "reasoning"));
    assert_int_equal(answer->call_count, cJSON_GetArraySize(json_get(expected, "toolCalls")));
    size_t index = 0;
    JSON_EACH (call, json_get(expected, "toolCalls")) {
        struct error error;
        char *head = memory_format("%s#", json_get_string(call, "name"));
        cJSON *arguments = json_parse_text(buffer_string(&answer->calls[index].arguments), &error);
        assert_memory_equal(answer->calls[index++].head.data, head, strlen(head));
        assert_true(json_equal(arguments, json_get(call, "arguments")));
        json_free(arguments);
        free(head);
    }
}

size_t decoding_expect_corpus(const struct model_api *api)
{
    struct buffer index = {0};
    struct error error;
    test_read_corpus(&index, "model-streams/expected.json");
    cJSON *streams = json_parse(index.data, index.length, &error);
    size_t count = 0;
    JSON_EACH (expected, streams) {
        if (!text_equal(json_get_string(expected, "api"), api->name))
            continue;
        struct buffer body = {0};
        char *path = memory_format("model-streams/%s.sse", expected->string);
        test_read_corpus(&body, path);
        struct answer *answer = decode(api, &body, body.length, 1);
        expect_recorded(answer, expected);
        char *summary = summarize(answer);
        expect_in_any_pieces(api, &body, summary);
        free(summary);
        free(path);
        buffer_free(&body);
        count++;
    }
    json_free(streams);
    buffer_free(&index);
    return count;
}
