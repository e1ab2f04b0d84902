#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "effect/model/openai/openai_chat.h"
#include "support/loopback.h"
#include "support/test.h"

#define OPEN_STREAM "HTTP/1.1 200 OK\r\n\r\n"
#define TEXT(text) "data: {\"choices\":[{\"delta\":{\"content\":\"" text "\"}}]}\n\n"
#define STOP "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}\n\n"
#define DONE "data: [DONE]\n\n"

struct probe {
    struct model *model;
    struct model_call *call;
    bool cancel_on_output;
    char text[64];
    int finished_count;
    struct model_result result;
};

static void on_output(void *context, const struct model_output *output)
{
    struct probe *probe = context;
    size_t length = strlen(probe->text);
    snprintf(probe->text + length, sizeof probe->text - length, "%s", output->text);
    if (probe->cancel_on_output)
        model_cancel(probe->call);
}

static void on_finished(void *context, const struct model_result *result)
{
    struct probe *probe = context;
    probe->finished_count++;
    probe->result = *result;
}

static void start(struct loopback *loopback, struct probe *probe,
                  struct http_model_settings settings)
{
    struct error error;
    settings.name = "m";
    settings.url = settings.url ? settings.url : loopback->url;
    probe->model = http_model_create(&openai_chat_api, &settings, &error);
    assert_non_null(probe->model);
    struct prompt prompt = {0};
    list_append(&prompt.messages, message_create("u", ROLE_USER, "Hello"));
    probe->call = model_start(probe->model, &loopback->loop, loopback->http, &prompt,
                              (struct model_listener){on_output, on_finished, probe});
    message_list_free(&prompt.messages);
    assert_int_equal(probe->finished_count, 0);
}

static struct probe ask(struct loopback *loopback, struct http_model_settings settings)
{
    struct probe probe = {0};
    start(loopback, &probe, settings);
    LOOPBACK_RUN_UNTIL(loopback, probe.finished_count);
    model_free(probe.model);
    return probe;
}

static void posts_to_the_endpoint_under_the_base_url(void **state)
{
    struct loopback *loopback = *state;
    static const char *const paths[] = {"/v1?v=2", "/v1/?v=2", "/v1/chat/completions?v=2"};
    for (size_t index = 0; index < COUNT_OF(paths); index++) {
        char *url = memory_format("%s%s", loopback->url, paths[index]);
        loopback_reply(loopback, 200, "", TEXT("Hi") STOP DONE);
        struct probe probe = ask(loopback, (struct http_model_settings){.url = url, .key = "sk-1"});
        assert_true(loopback_saw_line(loopback, "POST /v1/chat/completions?v=2 HTTP/1.1"));
        assert_true(loopback_saw_line(loopback, "Authorization: Bearer sk-1"));
        assert_true(loopback_saw_line(loopback, "Content-Type: application/json"));
        assert_non_null(strstr(loopback_body(loopback), "\"content\":\"Hello\""));
        assert_false(probe.result.failed);
        assert_string_equal(probe.text, "Hi");
        free(url);
    }
    assert_int_equal(loopback->accepted_count, 1);
}

static void streams_and_does_not_wait_for_the_server_to_close(void **state)
{
    struct loopback *loopback = *state;
    struct probe probe = {0};
    loopback_reply_raw(loopback, OPEN_STREAM TEXT("Hel"), LOOPBACK_KEEP);
    start(loopback, &probe, (struct http_model_settings){.key = ""});
    LOOPBACK_RUN_UNTIL(loopback, probe.text[0]);
    assert_null(strstr(list_last(&loopback->requests), "Authorization"));
    loopback_send(loopback, TEXT("lo") STOP DONE);
    LOOPBACK_RUN_UNTIL(loopback, probe.finished_count);
    assert_string_equal(probe.text, "Hello");
    assert_false(probe.result.failed);
    model_free(probe.model);
}

static void cancelling_closes_the_connection(void **state)
{
    struct loopback *loopback = *state;
    struct probe probe = {0};
    start(loopback, &probe, (struct http_model_settings){0});
    LOOPBACK_RUN_UNTIL(loopback, loopback->requests.count);
    model_cancel(probe.call);
    LOOPBACK_RUN_UNTIL(loopback, loopback->closed_count);
    assert_int_equal(probe.finished_count, 0);
    model_free(probe.model);
}

static void nothing_follows_a_cancel_from_inside_output(void **state)
{
    struct loopback *loopback = *state;
    loopback_reply_raw(loopback, OPEN_STREAM TEXT("a") TEXT("b") STOP DONE, LOOPBACK_KEEP);
    loopback_reply_raw(loopback,
                       OPEN_STREAM
                       "{\"choices\":[{\"message\":{\"reasoning\":\"a\",\"content\":\"b\"}}]}",
                       LOOPBACK_CLOSE);
    for (size_t count = 1; count <= 2; count++) {
        struct probe probe = {.cancel_on_output = true};
        start(loopback, &probe, (struct http_model_settings){0});
        LOOPBACK_RUN_UNTIL(loopback, probe.text[0] && loopback->closed_count == count);
        assert_string_equal(probe.text, "a");
        assert_int_equal(probe.finished_count, 0);
        model_free(probe.model);
    }
}

static void the_status_decides_the_code_and_whether_to_retry(void **state)
{
    static const struct {
        const char *code;
        int status;
        bool retryable;
    } cases[] = {
        {"model_rate_limited", 429, true}, {"model_unavailable", 408, true},
        {"model_unavailable", 500, true},  {"model_unavailable", 529, true},
        {"model_error", 400, false},       {"model_error", 301, false},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        loopback_reply(*state, cases[index].status, "retry-after-ms: 70\r\n", TEXT("no") STOP);
        struct probe probe = ask(*state, (struct http_model_settings){0});
        assert_true(probe.result.failed);
        assert_string_equal(probe.result.error.code, cases[index].code);
        assert_int_equal(probe.result.retryable, cases[index].retryable);
        assert_int_equal(probe.result.retry_after_ms, cases[index].retryable ? 70 : RETRY_NONE);
        assert_string_equal(probe.text, "");
    }
}

static void the_servers_advice_overrules_the_status(void **state)
{
    loopback_reply(*state, 503, "x-should-retry: false\r\n", "");
    assert_false(ask(*state, (struct http_model_settings){0}).result.retryable);
    loopback_reply(*state, 409, "x-should-retry: true\r\n", "");
    assert_true(ask(*state, (struct http_model_settings){0}).result.retryable);
}

static void a_retry_delay_in_the_body_counts_unless_a_header_has_one(void **state)
{
    static const char body[] = "[{\"error\":{\"code\":429,\"details\":[{},{\"retryDelay\":\"1.5s\","
                               "\"@type\":\"type.googleapis.com/google.rpc.RetryInfo\"}]}}]";
    struct http_model_settings settings = {0};
    loopback_reply(*state, 429, "", body);
    assert_int_equal(ask(*state, settings).result.retry_after_ms, 1500);
    loopback_reply(*state, 200, "", body);
    assert_int_equal(ask(*state, settings).result.retry_after_ms, 1500);
    loopback_reply(*state, 429, "Retry-After: 7\r\n", body);
    assert_int_equal(ask(*state, settings).result.retry_after_ms, 7000);
    loopback_reply(*state, 400, "", body);
    assert_int_equal(ask(*state, settings).result.retry_after_ms, RETRY_NONE);
}

static void expect_unavailable(struct probe probe, const char *cause)
{
    assert_true(probe.result.failed && probe.result.retryable);
    assert_string_equal(probe.result.error.code, "model_unavailable");
    assert_non_null(strstr(probe.result.error.message, cause));
}

static void network_failures_can_be_retried(void **state)
{
    struct loopback *loopback = *state;
    expect_unavailable(ask(loopback, (struct http_model_settings){.url = loopback->refusing_url}),
                       "could not be reached");
    loopback_reply_raw(loopback, OPEN_STREAM TEXT("Hel"), LOOPBACK_CLOSE);
    expect_unavailable(ask(loopback, (struct http_model_settings){0}), "before it was complete");
    loopback_reply_raw(loopback, OPEN_STREAM TEXT("Hel"), LOOPBACK_KEEP);
    expect_unavailable(ask(loopback, (struct http_model_settings){.idle_timeout_ms = 50}),
                       "silent");
}

static void a_connection_lost_after_the_finish_reason_costs_nothing(void **state)
{
    loopback_reply_raw(*state, "HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n" TEXT("Hi") STOP,
                       LOOPBACK_CLOSE);
    assert_false(ask(*state, (struct http_model_settings){0}).result.failed);
}

static void errors_quote_the_provider_but_no_secret(void **state)
{
    cJSON *headers = test_json("{'api-key': 'Token 0123456789abcdef', 'X-Team': 'Bad'}");
    struct http_model_settings settings = {.key = "sk-a/b", .headers = headers};
    loopback_reply(*state, 401, "", "{\"error\":{\"message\":\"Bad sk-a\\/b, 0123456789abcdef\"}}");
    assert_string_equal(ask(*state, settings).result.error.message,
                        "the model answered with HTTP status 401: Bad [redacted], [redacted]");

    /* Wherever the message is cut, no start of the key is left at its end. */
    struct buffer page = {0};
    for (int padding = 0; padding < 7; padding++) {
        buffer_format(&page, "%*s", padding, "");
        while (page.length < 100000)
            buffer_append_string(&page, "sk-a/b ");
        loopback_reply(*state, 403, "", page.data);
        assert_null(strstr(ask(*state, settings).result.error.message, "sk"));
        buffer_free(&page);
    }
    json_free(headers);
}

static void expect_refused(struct http_model_settings settings, const char *prefix)
{
    struct error error;
    assert_null(http_model_create(&openai_chat_api, &settings, &error));
    assert_string_equal(error.code, "invalid_configuration");
    assert_memory_equal(error.message, prefix, strlen(prefix));
    assert_null(strstr(error.message, "secret"));
}

TEST(bad_settings_name_themselves)
{
    const char *url = "http://a.test/v1";
    cJSON *array = cJSON_CreateArray();
    expect_refused((struct http_model_settings){.url = "secret", .name = "m"}, "url: ");
    expect_refused((struct http_model_settings){.url = url}, "name: ");
    expect_refused((struct http_model_settings){.url = url, .name = "m", .key = "secret\n"},
                   "key: ");
    expect_refused((struct http_model_settings){.url = url, .name = "m", .headers = array},
                   "headers: ");
    expect_refused((struct http_model_settings){.url = url, .name = "m", .options = array},
                   "options: ");
    json_free(array);
}

int main(void)
{
    json_initialize();
    const struct CMUnitTest tests[] = {
        LOOPBACK_TEST(posts_to_the_endpoint_under_the_base_url),
        LOOPBACK_TEST(streams_and_does_not_wait_for_the_server_to_close),
        LOOPBACK_TEST(cancelling_closes_the_connection),
        LOOPBACK_TEST(nothing_follows_a_cancel_from_inside_output),
        LOOPBACK_TEST(the_status_decides_the_code_and_whether_to_retry),
        LOOPBACK_TEST(the_servers_advice_overrules_the_status),
        LOOPBACK_TEST(a_retry_delay_in_the_body_counts_unless_a_header_has_one),
        LOOPBACK_TEST(network_failures_can_be_retried),
        LOOPBACK_TEST(a_connection_lost_after_the_finish_reason_costs_nothing),
        LOOPBACK_TEST(errors_quote_the_provider_but_no_secret),
        cmocka_unit_test(bad_settings_name_themselves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
