#include <stdlib.h>
#include <string.h>

#include "base/http/http_url.h"
#include "base/memory.h"
#include "base/shared_buffer.h"
#include "support/loopback.h"
#include "support/test.h"

static const char stream_head[] = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n";

struct probe {
    struct loopback *loopback;
    struct http_transfer *transfer;
    void (*on_data)(struct probe *probe);
    struct probe *other;
    char body[256];
    char failure[256];
    size_t body_bytes;
    int finished_count;
    struct http_result result;
};

static void on_data(void *context, int status, const char *bytes, size_t length)
{
    struct probe *probe = context;
    assert_in_range(status, 200, 599);
    if (probe->body_bytes + length < sizeof probe->body)
        memcpy(probe->body + probe->body_bytes, bytes, length);
    probe->body_bytes += length;
    if (probe->on_data)
        probe->on_data(probe);
}

static void on_finished(void *context, const struct http_result *result)
{
    struct probe *probe = context;
    probe->finished_count++;
    probe->result = *result;
    snprintf(probe->failure, sizeof probe->failure, "%s", result->failure ? result->failure : "");
}

static void start(struct loopback *loopback, struct probe *probe, struct http_request request)
{
    request.method = request.method ? request.method : "GET";
    request.url = request.url ? request.url : loopback->url;
    probe->loopback = loopback;
    probe->transfer = http_transfer_start(loopback->http, &request,
                                          (struct http_listener){on_data, on_finished, probe});
    assert_int_equal(probe->finished_count, 0);
}

static struct probe fetch(struct loopback *loopback, struct http_request request)
{
    struct probe probe = {0};
    start(loopback, &probe, request);
    LOOPBACK_RUN_UNTIL(loopback, probe.finished_count);
    return probe;
}

static void a_fast_download_leaves_the_loop_to_others(void **state)
{
    struct loopback *loopback = *state;
    size_t length = 16 << 20;
    char *body = memory_allocate(length);
    loopback_reply_bytes(loopback, 200, body, length);
    free(body);
    struct probe probe = {0};
    start(loopback, &probe, (struct http_request){0});
    while (!probe.finished_count) {
        size_t before = probe.body_bytes;
        uv_run(&loopback->loop, UV_RUN_ONCE);
        assert_in_range(probe.body_bytes - before, 0, 1 << 20);
    }
    assert_int_equal(probe.body_bytes, length);
}

static void sends_the_method_headers_and_body(void **state)
{
    struct loopback *loopback = *state;
    cJSON *headers = test_json("{'X-One': 'a b', 'X-Empty': ''}");
    struct buffer body = {0};
    buffer_format(&body, "%2000000s", "end");
    loopback_reply(loopback, 201, "", "made");
    struct probe probe =
        fetch(loopback, (struct http_request){.method = "PUT", .headers = headers, .body = &body});

    assert_true(loopback_saw_line(loopback, "PUT / HTTP/1.1"));
    assert_true(loopback_saw_line(loopback, "X-One: a b"));
    assert_true(loopback_saw_line(loopback, "X-Empty:"));
    assert_false(loopback_saw_line(loopback, "Expect: 100-continue"));
    assert_string_equal(loopback_body(loopback), body.data);
    assert_int_equal(probe.result.status, 201);
    assert_null(probe.result.failure);
    assert_int_equal(probe.result.retry_after_ms, HTTP_RETRY_AFTER_NONE);
    assert_string_equal(probe.body, "made");
    buffer_free(&body);
    json_free(headers);
}

static void hands_over_bytes_as_they_arrive(void **state)
{
    struct loopback *loopback = *state;
    struct probe probe = {0};
    loopback_reply_raw(loopback, stream_head, LOOPBACK_KEEP);
    start(loopback, &probe, (struct http_request){0});
    LOOPBACK_RUN_UNTIL(loopback, probe.body_bytes);
    assert_int_equal(probe.finished_count, 0);
    loopback_send(loopback, "1\r\nb\r\n0\r\n\r\n");
    LOOPBACK_RUN_UNTIL(loopback, probe.finished_count);
    assert_string_equal(probe.body, "ab");
    assert_null(probe.result.failure);
}

static void runs_many_transfers_at_once(void **state)
{
    struct loopback *loopback = *state;
    struct probe probes[100] = {0};
    for (size_t index = 0; index < COUNT_OF(probes); index++) {
        loopback_reply(loopback, 200, "", "ok");
        start(loopback, &probes[index], (struct http_request){0});
    }
    for (size_t index = 0; index < COUNT_OF(probes); index++) {
        LOOPBACK_RUN_UNTIL(loopback, probes[index].finished_count);
        assert_string_equal(probes[index].body, "ok");
    }
}

static void cancel_both(struct probe *probe)
{
    http_transfer_cancel(probe->transfer);
    http_transfer_cancel(probe->other->transfer);
}

static void a_listener_may_cancel_itself_and_others(void **state)
{
    struct loopback *loopback = *state;
    struct probe first = {.on_data = cancel_both};
    struct probe second = {.on_data = cancel_both, .other = &first};
    first.other = &second;
    loopback_reply(loopback, 200, "", "a");
    loopback_reply(loopback, 200, "", "a");
    start(loopback, &first, (struct http_request){0});
    start(loopback, &second, (struct http_request){0});
    LOOPBACK_RUN_UNTIL(loopback, first.body_bytes || second.body_bytes);

    loopback_reply(loopback, 200, "", "a");
    assert_int_equal(fetch(loopback, (struct http_request){0}).result.status, 200);
    assert_int_equal(first.body_bytes + second.body_bytes, 1);
    assert_int_equal(first.finished_count + second.finished_count, 0);
}

static void replace_with_other(struct probe *probe)
{
    http_transfer_cancel(probe->transfer);
    start(probe->loopback, probe->other, (struct http_request){0});
}

static void a_listener_may_start_a_transfer(void **state)
{
    struct loopback *loopback = *state;
    struct probe second = {0};
    struct probe first = {.on_data = replace_with_other, .other = &second};
    loopback_reply_raw(loopback, stream_head, LOOPBACK_KEEP);
    loopback_reply(loopback, 200, "", "next");
    start(loopback, &first, (struct http_request){0});
    LOOPBACK_RUN_UNTIL(loopback, second.finished_count && loopback->closed_count == 1);
    assert_string_equal(second.body, "next");
    assert_int_equal(first.finished_count, 0);
}

static void drain(struct probe *probe)
{
    http_transfer_drain(probe->transfer);
}

static void a_drained_transfer_leaves_its_connection_for_the_next(void **state)
{
    struct loopback *loopback = *state;
    struct probe probe = {.on_data = drain};
    loopback_reply_raw(loopback, stream_head, LOOPBACK_KEEP);
    start(loopback, &probe, (struct http_request){0});
    LOOPBACK_RUN_UNTIL(loopback, probe.body_bytes);
    loopback_send(loopback, "1\r\nb\r\n0\r\n\r\n");
    uv_run(&loopback->loop, UV_RUN_ONCE);

    loopback_reply(loopback, 200, "", "next");
    assert_string_equal(fetch(loopback, (struct http_request){0}).body, "next");
    assert_int_equal(loopback->accepted_count, 1);
    assert_string_equal(probe.body, "a");
    assert_int_equal(probe.finished_count, 0);
}

static void draining_gives_up_on_a_response_that_never_ends(void **state)
{
    struct loopback *loopback = *state;
    struct probe probe = {.on_data = drain};
    loopback_reply_raw(loopback, stream_head, LOOPBACK_KEEP);
    start(loopback, &probe, (struct http_request){0});
    LOOPBACK_RUN_UNTIL(loopback, loopback->closed_count);
    assert_int_equal(probe.finished_count, 0);
}

static void both_timeouts_end_an_unanswered_transfer(void **state)
{
    struct probe probe = fetch(*state, (struct http_request){.idle_timeout_ms = 20});
    assert_string_equal(probe.result.failure, "the server was silent for too long");
    probe = fetch(*state, (struct http_request){.timeout_ms = 20});
    assert_string_equal(probe.result.failure, "Timeout was reached");
    assert_int_equal(probe.result.status, 0);
}

static void a_refused_connection_sent_nothing(void **state)
{
    struct loopback *loopback = *state;
    struct probe probe = fetch(loopback, (struct http_request){.url = loopback->refusing_url});
    assert_non_null(probe.result.failure);
    assert_false(probe.result.sent);
    assert_int_equal(probe.result.status, 0);
}

static void a_cut_response_is_a_failure(void **state)
{
    struct loopback *loopback = *state;
    for (enum loopback_then then = LOOPBACK_CLOSE; then <= LOOPBACK_RESET; then++) {
        loopback_reply_raw(loopback, stream_head, then);
        struct probe probe = fetch(loopback, (struct http_request){0});
        assert_non_null(probe.result.failure);
        assert_true(probe.result.sent);
        assert_int_equal(probe.result.status, 200);
        assert_string_equal(probe.body, "a");
    }
}

static void a_dead_reused_connection_is_normally_retried(void **state)
{
    struct loopback *loopback = *state;
    loopback_reply(loopback, 200, "", "first");
    loopback_reply_raw(loopback, "", LOOPBACK_CLOSE);
    loopback_reply(loopback, 200, "", "again");
    fetch(loopback, (struct http_request){0});
    assert_string_equal(fetch(loopback, (struct http_request){0}).body, "again");
    assert_int_equal(loopback->requests.count, 3);
}

static void at_most_once_has_its_own_connection_and_is_not_resent(void **state)
{
    struct loopback *loopback = *state;
    loopback_reply(loopback, 200, "", "first");
    loopback_reply_raw(loopback, "", LOOPBACK_CLOSE);
    loopback_reply(loopback, 200, "", "again");
    fetch(loopback, (struct http_request){0});
    struct probe probe = fetch(loopback, (struct http_request){.at_most_once = true});
    assert_string_equal(probe.failure, "the connection closed before any response");
    assert_true(probe.result.sent);
    assert_int_equal(loopback->accepted_count, 2);
    assert_int_equal(loopback->requests.count, 2);
}

static void other_schemes_are_not_spoken(void **state)
{
    struct loopback *loopback = *state;
    char *url = memory_format("gopher%s", strchr(loopback->url, ':'));
    struct probe probe = fetch(loopback, (struct http_request){.url = url});
    assert_non_null(probe.result.failure);
    assert_false(probe.result.sent);
    assert_int_equal(loopback->requests.count, 0);
    free(url);
}

static void a_307_or_308_within_the_origin_gets_the_same_request(void **state)
{
    struct loopback *loopback = *state;
    char *url = memory_format("http://ann:word@%s/a", loopback->url + strlen("http://"));
    char *absolute = memory_format("Location: %s/b/?q=%%2F\r\n", loopback->url);
    cJSON *headers = test_json("{'X-Key': 'k'}");
    struct buffer body = {0};
    buffer_append_string(&body, "order");
    loopback_reply(loopback, 307, "Location: /a/\r\n", "moved");
    loopback_reply(loopback, 308, absolute, "");
    loopback_reply(loopback, 200, "", "done");
    struct probe probe =
        fetch(loopback, (struct http_request){"PUT", url, headers, &body, .at_most_once = true});

    assert_string_equal(probe.body, "done");
    assert_null(probe.result.failure);
    assert_true(loopback_saw_line(loopback, "PUT /b/?q=%2F HTTP/1.1"));
    assert_true(loopback_saw_line(loopback, "X-Key: k"));
    assert_true(loopback_saw_line(loopback, "Authorization: Basic YW5uOndvcmQ="));
    assert_string_equal(loopback_body(loopback), "order");
    buffer_free(&body);
    json_free(headers);
    free(absolute);
    free(url);
}

static void a_body_in_pieces_is_sent_whole_again_after_a_redirect(void **state)
{
    struct loopback *loopback = *state;
    char *expected = memory_format("[%050000d]", 7);
    struct list pieces = {0};
    list_append(&pieces, shared_buffer_copy(expected, 1));
    list_append(&pieces, shared_buffer_copy("", 0));
    list_append(&pieces, shared_buffer_copy(expected + 1, 50000));
    list_append(&pieces, shared_buffer_copy("]", 1));
    loopback_reply(loopback, 307, "Location: /a/\r\n", "moved");
    loopback_reply(loopback, 200, "", "done");
    struct probe probe = fetch(loopback, (struct http_request){"POST", .pieces = &pieces});

    assert_string_equal(probe.body, "done");
    assert_true(loopback_saw_line(loopback, "Content-Length: 50002"));
    assert_string_equal(loopback_body(loopback), expected);
    shared_buffer_list_free(&pieces);
    free(expected);
}

static void any_other_redirect_is_named_without_its_secrets(void **state)
{
    struct loopback *loopback = *state;
    char *elsewhere = memory_format("Location: http://u:secret@%s/s/secret0123456789/mcp?k=secret"
                                    "#secret\r\n",
                                    loopback->refusing_url + strlen("http://"));
    char *expected = memory_format("it redirects to %s/s/[redacted]/mcp, which is not followed: "
                                   "that is another scheme, host or port",
                                   loopback->refusing_url);
    loopback_reply(loopback, 307, elsewhere, "secret");
    struct probe probe = fetch(loopback, (struct http_request){.method = "DELETE"});
    assert_int_equal(probe.result.status, 307);
    assert_string_equal(probe.body, expected);
    assert_string_equal(probe.failure, expected);

    loopback_reply(loopback, 302, "Location: /login\r\n", "");
    probe = fetch(loopback, (struct http_request){.method = "DELETE"});
    assert_non_null(strstr(probe.body, "/login, which is not followed: only 307 and 308"));
    loopback_reply(loopback, 307, "Location: http://[\r\n", "");
    probe = fetch(loopback, (struct http_request){.method = "DELETE"});
    assert_non_null(strstr(probe.body, "a Location that is not a URL"));
    assert_int_equal(loopback->requests.count, 3);
    free(elsewhere);
    free(expected);
}

static void redirects_are_bounded_and_a_get_must_ask_for_them(void **state)
{
    struct loopback *loopback = *state;
    for (int count = 0; count < HTTP_REDIRECTS_MAX + 2; count++)
        loopback_reply(loopback, 307, "Location: /again\r\n", "");
    assert_int_equal(fetch(loopback, (struct http_request){0}).result.status, 307);
    assert_int_equal(loopback->requests.count, 1);
    struct probe probe = fetch(loopback, (struct http_request){.get_follows_redirects = true});
    assert_non_null(strstr(probe.body, "too many redirects"));
    assert_int_equal(loopback->requests.count, HTTP_REDIRECTS_MAX + 2);
}

TEST(an_origin_is_a_scheme_a_host_and_a_port)
{
    static const char *const others[] = {"http://a.test/", "https://a.test:444/", "//b.test/",
                                         "https://a.test@b.test/", "https://x.a.test/"};
    for (size_t index = 0; index < COUNT_OF(others); index++)
        assert_null(http_url_within_origin("https://a.test/v1", others[index]));
    char *next = http_url_within_origin("https://a.test/v1", "HTTPS://A.test:443/v1/");
    assert_string_equal(next, "https://A.test:443/v1/");
    free(next);
}

TEST(a_local_host_is_known_in_any_spelling)
{
    static const char *const local[] = {
        "http://127.0.0.1:1/",  "http://127.9.8.7",          "http://127.1",
        "https://[::1]:8443",   "http://[::ffff:127.0.0.1]", "http://u:p@LocalHost./",
        "http://a.b.localhost", "http://0.0.0.0:8000",       "http://[::]",
    };
    static const char *const remote[] = {
        "http://128.0.0.1",    "http://127.0.0.1.a.test", "http://localhost.a.test",
        "http://notlocalhost", "http://localhost@a.test", "http://[::2]",
        "not a url",
    };
    for (size_t index = 0; index < COUNT_OF(local); index++)
        assert_true(http_url_is_local(local[index]));
    for (size_t index = 0; index < COUNT_OF(remote); index++)
        assert_false(http_url_is_local(remote[index]));
}

static void the_response_says_how_long_to_wait(void **state)
{
    struct loopback *loopback = *state;
    loopback_reply(loopback, 429, "retry-after: 2\r\n", "");
    loopback_reply(loopback, 503, "Retry-After: 2\r\nRetry-After-Ms: 150\r\n", "");
    assert_int_equal(fetch(loopback, (struct http_request){0}).result.retry_after_ms, 2000);
    assert_int_equal(fetch(loopback, (struct http_request){0}).result.retry_after_ms, 150);
}

TEST(a_wait_is_a_number_or_a_date_and_is_bounded)
{
    const time_t now = 784111777; /* Sun, 06 Nov 1994 08:49:37 GMT */
    static const struct {
        const char *milliseconds;
        const char *seconds_or_date;
        int64_t wait_ms;
    } cases[] = {
        {"12.5", NULL, 13},
        {"soon", "1.5", 1500},
        {NULL, "0", 0},
        {NULL, "Sun, 06 Nov 1994 08:50:07 GMT", 30000},
        {NULL, "Sun, 06 Nov 1994 08:00:00 GMT", 0},
        {NULL, "1e999", HTTP_RETRY_AFTER_MS_MAX},
        {"-1", "-1", HTTP_RETRY_AFTER_NONE},
        {"nan", "", HTTP_RETRY_AFTER_NONE},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        assert_int_equal(http_headers_retry_after_ms(cases[index].milliseconds,
                                                     cases[index].seconds_or_date, now),
                         cases[index].wait_ms);
}

TEST(configured_headers_are_checked_without_being_quoted)
{
    static const char *const refused[] = {
        "['secret']",
        "{'Key: secret': ''}",
        "{'': 'secret'}",
        "{'Key': 1}",
        "{'Key': 'secret\\r\\nOther: 1'}",
        "{'Key': 'secret\\u0000'}",
        "{'content-length': '1'}",
    };
    for (size_t index = 0; index < COUNT_OF(refused); index++) {
        cJSON *headers = cJSON_CreateObject();
        cJSON *configured = test_json(refused[index]);
        struct error error;
        assert_false(http_headers_configure(headers, configured, &error));
        assert_memory_equal(error.message, "headers: ", 9);
        assert_null(strstr(error.message, "secret"));
        json_free(configured);
        json_free(headers);
    }
}

TEST(a_configured_url_is_http_with_a_host)
{
    static const char *const refused[] = {
        NULL,
        "a.test/secret",
        "ftp://a.test/secret",
        "http:///secret",
        "http://?secret",
        "http://a.test/ secret",
        "http://a.test#secret",
        "http://a.test:99999",
    };
    struct error error;
    for (size_t index = 0; index < COUNT_OF(refused); index++) {
        assert_false(http_url_check(refused[index], &error));
        assert_memory_equal(error.message, "url: ", 5);
        assert_null(strstr(error.message, "secret"));
    }
    assert_true(http_url_check("HTTPS://user:password@[::1]:8443/v1?a=b", &error));
}

int main(void)
{
    json_initialize();
    const struct CMUnitTest tests[] = {
        LOOPBACK_TEST(a_fast_download_leaves_the_loop_to_others),
        LOOPBACK_TEST(sends_the_method_headers_and_body),
        LOOPBACK_TEST(hands_over_bytes_as_they_arrive),
        LOOPBACK_TEST(runs_many_transfers_at_once),
        LOOPBACK_TEST(a_listener_may_cancel_itself_and_others),
        LOOPBACK_TEST(a_listener_may_start_a_transfer),
        LOOPBACK_TEST(a_drained_transfer_leaves_its_connection_for_the_next),
        LOOPBACK_TEST(draining_gives_up_on_a_response_that_never_ends),
        LOOPBACK_TEST(both_timeouts_end_an_unanswered_transfer),
        LOOPBACK_TEST(a_refused_connection_sent_nothing),
        LOOPBACK_TEST(a_cut_response_is_a_failure),
        LOOPBACK_TEST(a_dead_reused_connection_is_normally_retried),
        LOOPBACK_TEST(at_most_once_has_its_own_connection_and_is_not_resent),
        LOOPBACK_TEST(other_schemes_are_not_spoken),
        LOOPBACK_TEST(a_307_or_308_within_the_origin_gets_the_same_request),
        LOOPBACK_TEST(a_body_in_pieces_is_sent_whole_again_after_a_redirect),
        LOOPBACK_TEST(any_other_redirect_is_named_without_its_secrets),
        LOOPBACK_TEST(redirects_are_bounded_and_a_get_must_ask_for_them),
        cmocka_unit_test(an_origin_is_a_scheme_a_host_and_a_port),
        cmocka_unit_test(a_local_host_is_known_in_any_spelling),
        LOOPBACK_TEST(the_response_says_how_long_to_wait),
        cmocka_unit_test(a_wait_is_a_number_or_a_date_and_is_bounded),
        cmocka_unit_test(configured_headers_are_checked_without_being_quoted),
        cmocka_unit_test(a_configured_url_is_http_with_a_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
