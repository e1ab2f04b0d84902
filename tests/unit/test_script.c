#include "support/test.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "core/agent/agent.h"
#include "effect/model/script.h"
#include "gateway/config/config.h"

/* One call to a model. Its trace has a | after each piece, and a <mark> where the kind changes. */
struct run {
    struct prompt prompt;
    struct model_call *call;
    struct buffer trace;
    struct buffer joined; /* the same without the | */
    enum model_output_kind kind;
    int pieces_before_cancel; /* 0 for never */
    int finish_count;
    struct model_result result;
};

static void note(struct run *run, const char *text)
{
    buffer_append_string(&run->trace, text);
    buffer_append_string(&run->joined, text);
}

static void on_output(void *context, const struct model_output *output)
{
    static const char *const marks[] = {"<reasoning>", "<text>", "<call>", "<arguments>"};
    struct run *run = context;
    assert_non_null(run->call);
    if (!run->trace.length || output->kind != run->kind)
        note(run, marks[output->kind]);
    if (output->kind == MODEL_CALL)
        note(run, (char[]){(char)('0' + output->call), ':', '\0'});
    run->kind = output->kind;
    note(run, output->text);
    buffer_append_byte(&run->trace, '|');
    if (--run->pieces_before_cancel == 0)
        model_cancel(run->call);
}

static void on_finished(void *context, const struct model_result *result)
{
    struct run *run = context;
    assert_non_null(run->call);
    run->finish_count++;
    run->result = *result;
}

static void start(struct run *run, const struct model *model, uv_loop_t *loop)
{
    assert_int_equal(uv_loop_init(loop), 0);
    run->call = model_start(model, loop, NULL, &run->prompt,
                            (struct model_listener){on_output, on_finished, run});
    message_list_free(&run->prompt.messages);
}

static void drain(uv_loop_t *loop)
{
    uv_run(loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(loop), 0);
}

static void play(struct run *run, const struct model *model)
{
    uv_loop_t loop;
    start(run, model, &loop);
    drain(&loop);
}

static void free_run(struct run *run)
{
    buffer_free(&run->trace);
    buffer_free(&run->joined);
}

static struct run asked(const char *message)
{
    struct run run = {0};
    list_append(&run.prompt.messages, message_create("m", ROLE_USER, message));
    return run;
}

/* Appends an assistant message and its results, from pairs of a tool and its result. */
static struct run answered(struct run run, const char *const *pairs)
{
    struct message *assistant = message_create("a", ROLE_ASSISTANT, NULL);
    list_append(&run.prompt.messages, assistant);
    for (; *pairs; pairs += 2) {
        struct message *result = message_create("r", ROLE_TOOL, pairs[1]);
        result->tool_call_id = memory_format("call-%zu", run.prompt.messages.count);
        message_add_call(assistant, result->tool_call_id, pairs[0]);
        list_append(&run.prompt.messages, result);
    }
    return run;
}

#define ANSWERED(run, ...) answered(run, (const char *const[]){__VA_ARGS__, NULL})
#define ADD_RULE(model, ...) add_rule(model, (struct script_rule_settings){__VA_ARGS__})

static void add_rule(struct model *model, struct script_rule_settings rule)
{
    struct error error;
    if (!script_add_rule(model, &rule, &error))
        fail_msg("%s", error.message);
}

static void expect(const struct model *model, struct run run, const char *answer)
{
    play(&run, model);
    assert_int_equal(run.finish_count, 1);
    assert_false(run.result.failed);
    if (strncmp(buffer_string(&run.joined), answer, strlen(answer)) != 0)
        fail_msg("expected %s, got %s", answer, buffer_string(&run.joined));
    free_run(&run);
}

static void expect_failure(const struct model *model, struct run run, const char *cause)
{
    play(&run, model);
    assert_int_equal(run.finish_count, 1);
    assert_int_equal(run.trace.length, 0);
    assert_true(run.result.failed);
    assert_false(run.result.retryable);
    assert_string_equal(run.result.error.code, "model_error");
    assert_non_null(strstr(run.result.error.message, cause));
    free_run(&run);
}

TEST(streams_reasoning_then_text_then_calls)
{
    struct script_tool_call calls[] = {{"find", "{\"orderId\":\"$1\",\"all\":true}"},
                                       {"list", NULL}};
    struct model *model = script_create(0);
    ADD_RULE(model, .message = "order (\\S+)", .reasoning = "Look up $0", .text = "It is $$5,\nok ",
             .calls = {.items = (void *[]){&calls[0], &calls[1]}, .count = 2});
    struct run run = asked("My ORDER O-7 please");
    play(&run, model);
    assert_string_equal(run.trace.data,
                        "<reasoning>Look| up| ORDER| O-7|<text>It| is| $5,|\nok| |"
                        "<call>0:find|<arguments>{\"orderId\"|:\"O-7\",\"al|l\":true}|"
                        "<call>1:list|<arguments>{}|");
    assert_int_equal(run.finish_count, 1);
    assert_true(run.result.usage.input_tokens < 0 && run.result.usage.output_tokens < 0);
    free_run(&run);
    model_free(model);
}

TEST(the_first_matching_rule_wins)
{
    struct model *model = script_create(0);
    ADD_RULE(model, .message = "école", .text = "first");
    ADD_RULE(model, .message = "(x)?cole", .text = "second[$1]");
    ADD_RULE(model, .text = "other: $0");
    expect(model, asked("ÉCOLE"), "<text>first");
    expect(model, asked("ecole"), "<text>second[]");
    expect(model, asked("a b"), "<text>other: a b");
    expect(model, ANSWERED(asked("école"), "find", "école"), "<text>other: école");
    expect(model, (struct run){0}, "<text>other: ");
    model_free(model);
}

TEST(results_match_only_in_the_last_batch)
{
    struct model *model = script_create(0);
    ADD_RULE(model, .tool = "find", .result = "id=(\\d)", .text = "found $1");
    ADD_RULE(model, .tool = "list", .text = "listed $0");
    ADD_RULE(model, .result = "^ok$", .text = "fine");
    expect(model, ANSWERED(asked(""), "find", "no", "find", "id=2", "list", "x"), "<text>found 2");
    expect(model, ANSWERED(asked(""), "find", "no", "list", "id=3"), "<text>listed id=3");
    expect(model, ANSWERED(ANSWERED(asked(""), "find", "id=1"), "other", "ok"), "<text>fine");
    expect_failure(model, asked("ok"), "no rule");
    expect_failure(model, (struct run){0}, "no rule");
    model_free(model);
}

TEST(groups_keep_any_text_and_are_escaped_in_arguments)
{
    struct script_tool_call call = {"echo", "{\"text\":\"$1\"}"};
    struct model *model = script_create(0);
    ADD_RULE(model, .message = "(?s)<(.*)>", .text = "$1",
             .calls = {.items = (void *[]){&call}, .count = 1});
    expect(model, asked("\xC0\x80 😀<\"\\\n\xC0\x80\xED\xA0\xBD 😀$1>"),
           "<text>\"\\\n\xC0\x80\xED\xA0\xBD 😀$1"
           "<call>0:echo<arguments>{\"text\":\"\\\"\\\\\\n\\u0000\\ud83d 😀$1\"}");
    model_free(model);
}

TEST(a_costly_pattern_fails_the_call)
{
    struct buffer letters = {0};
    while (letters.length < 200000)
        buffer_append_byte(&letters, 'a');
    buffer_append_string(&letters, " @");
    const char *const patterns[] = {"^(a+)+$", "\\w+@"}; /* exponential, and quadratic */
    for (size_t index = 0; index < COUNT_OF(patterns); index++) {
        struct model *model = script_create(0);
        ADD_RULE(model, .message = patterns[index], .text = "never");
        expect_failure(model, asked(letters.data), "rules[0] takes too long");
        model_free(model);
    }
    buffer_free(&letters);
}

TEST(nothing_follows_a_cancel)
{
    for (int64_t pace_ms = 0; pace_ms <= 1; pace_ms++) {
        struct model *model = script_create(pace_ms);
        ADD_RULE(model, .text = "a b c");
        for (int pieces = 0; pieces <= 3; pieces++) {
            struct run run = asked("");
            run.pieces_before_cancel = pieces;
            uv_loop_t loop;
            start(&run, model, &loop);
            if (!pieces)
                model_cancel(run.call);
            drain(&loop);
            const char *const traces[] = {"", "<text>a|", "<text>a| b|", "<text>a| b| c|"};
            assert_string_equal(buffer_string(&run.trace), traces[pieces]);
            assert_int_equal(run.finish_count, 0);
            free_run(&run);
        }
        model_free(model);
    }
}

TEST(words_are_paced)
{
    struct model *model = script_create(10);
    ADD_RULE(model, .text = "a b c d e");
    uint64_t started_ns = uv_hrtime();
    expect(model, asked(""), "<text>a b c d e");
    assert_true(uv_hrtime() - started_ns >= 45000000);
    model_free(model);
}

TEST(the_demo_follows_its_story)
{
    struct config config;
    struct error error;
    assert_true(config_load(&config, 2, (char *[]){"agui-gateway", "--demo", NULL}, &error));
    const struct model *model = agent_find(&config.agents, NULL)->model.client;
    const char *cancel = "Cancel order O-7.";

    expect(model, asked(cancel), "<call>0:cancelOrder<arguments>{\"orderId\":\"O-7\"}");
    expect(model, asked("where is order o-12?"),
           "<call>0:getOrder<arguments>{\"orderId\":\"O-12\"}");
    expect(model, ANSWERED(asked(cancel), "cancelOrder", "{\"refund\":\"1 EUR\"}"),
           "<text>Your order is cancelled. The refund of 1 EUR");
    expect(model, ANSWERED(asked(cancel), "cancelOrder", "{\"status\":\"denied\"}"),
           "<text>Understood");
    expect(model, ANSWERED(asked(cancel), "cancelOrder", "{\"status\":\"cancelled\"}"),
           "<text>That request was withdrawn");
    expect(model, ANSWERED(asked(cancel), "cancelOrder", "{\"status\":\"error\"}"), "<text>Sorry");
    expect(model, asked("Hello"), "<text>I am a scripted demo");

    struct run run = asked("What is your return policy?");
    run.pieces_before_cancel = 3;
    play(&run, model);
    assert_string_equal(run.joined.data, "<text>You can return");
    free_run(&run);
    config_free(&config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streams_reasoning_then_text_then_calls),
        cmocka_unit_test(the_first_matching_rule_wins),
        cmocka_unit_test(results_match_only_in_the_last_batch),
        cmocka_unit_test(groups_keep_any_text_and_are_escaped_in_arguments),
        cmocka_unit_test(a_costly_pattern_fails_the_call),
        cmocka_unit_test(nothing_follows_a_cancel),
        cmocka_unit_test(words_are_paced),
        cmocka_unit_test(the_demo_follows_its_story),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
