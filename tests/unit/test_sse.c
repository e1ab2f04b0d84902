#include <stdlib.h>
#include <string.h>

#include "base/http/sse.h"
#include "base/limits.h"
#include "base/memory.h"
#include "support/test.h"

/* Appends each event to `trace` as <name|data>. */
static enum sse_status feed(struct sse_reader *reader, const char *bytes, size_t length,
                            struct buffer *trace)
{
    const char *end = bytes + length;
    struct sse_event event;
    enum sse_status status;
    while ((status = sse_reader_next(reader, &bytes, end, &event)) == SSE_EVENT) {
        buffer_format(trace, "<%s|", event.name);
        buffer_append(trace, event.data, event.data_length);
        buffer_append_byte(trace, '>');
    }
    return status;
}

/* Reads the stream in three pieces, cut at every pair of places. */
static void expect(const char *stream, const char *expected)
{
    size_t length = strlen(stream);
    for (size_t first = 0; first <= length; first++) {
        for (size_t second = first; second <= length; second++) {
            struct sse_reader *reader = sse_reader_create();
            struct buffer trace = {0};
            feed(reader, stream, first, &trace);
            feed(reader, stream + first, second - first, &trace);
            assert_int_equal(feed(reader, stream + second, length - second, &trace), SSE_EXHAUSTED);
            assert_string_equal(buffer_string(&trace), expected);
            buffer_free(&trace);
            sse_reader_free(reader);
        }
    }
}

TEST(lines_end_in_lf_cr_or_both)
{
    expect("data: a\n\ndata: b\n\n", "<message|a><message|b>");
    expect("data: a\r\rdata: b\r\r", "<message|a><message|b>");
    expect("data: a\r\ndata: b\r\n\r\ndata: c\r\n\n", "<message|a\nb><message|c>");
    expect("data: a\n\rdata: b\r\r\n", "<message|a><message|b>");
}

TEST(only_the_first_byte_order_mark_is_dropped)
{
    expect("\uFEFFdata: a\n\n\uFEFFdata: b\n\ndata: \uFEFFc\n\n", "<message|a><message|\uFEFFc>");
    expect("\uFEFF\ndata: a\n\n", "<message|a>");
}

TEST(a_value_loses_one_leading_space)
{
    expect("data:a\ndata:  b \ndata\ndata: c:d\n\n", "<message|a\n b \n\nc:d>");
    expect("data:\n\ndata\n\n", "<message|><message|>");
}

TEST(comments_and_other_fields_are_skipped)
{
    expect(": hi\n\nid: 1\nretry: 5\ndatum: x\ndata2: x\nData: x\n:\ndata: a\n\n", "<message|a>");
}

TEST(a_name_lasts_for_one_event)
{
    expect("event: x\nevent: error\ndata: a\n\ndata: b\n\n", "<error|a><message|b>");
    expect("event: ping\n\ndata: a\n\n", "<message|a>");
    expect("event: x\nevent:\ndata: a\n\n", "<message|a>");
}

TEST(an_event_without_its_blank_line_is_withheld)
{
    expect("data: a\n\ndata: b\n", "<message|a>");
}

TEST(data_keeps_nul_bytes)
{
    static const char stream[] = "data: a\0b\n\n";
    struct sse_reader *reader = sse_reader_create();
    struct buffer trace = {0};
    feed(reader, stream, sizeof stream - 1, &trace);
    assert_int_equal(trace.length, 13);
    assert_memory_equal(trace.data, "<message|a\0b>", 13);
    buffer_free(&trace);
    sse_reader_free(reader);
}

/* Feeds a piece that starts with `head` and ends with `tail` until twice the bound has gone in. */
static enum sse_status flood(const char *head, const char *tail)
{
    char *piece = memory_format("%s%65536s%s", head, "x", tail);
    struct sse_reader *reader = sse_reader_create();
    struct buffer trace = {0};
    for (size_t total = 0; total < 2 * (size_t)limits.model_event_bytes; total += strlen(piece))
        feed(reader, piece, strlen(piece), &trace);
    enum sse_status status = feed(reader, "\n\n", 2, &trace);
    buffer_free(&trace);
    sse_reader_free(reader);
    free(piece);
    return status;
}

TEST(an_event_is_bounded_but_a_stream_is_not)
{
    assert_int_equal(flood("", ""), SSE_TOO_LARGE);
    assert_int_equal(flood("data:", "\n"), SSE_TOO_LARGE);
    assert_int_equal(flood("data:", "\n\n"), SSE_EXHAUSTED);
    assert_int_equal(flood(":", "\n"), SSE_EXHAUSTED);
}

TEST(an_id_counts_once_its_event_is_whole_and_outlasts_a_restart)
{
    static const char first[] = "retry: 25\nretry: 1s\nid: a\n\nid: x\0y\n\nid: b\ndata: cu";
    static const char second[] = "data: whole\n\n", third[] = "id\n\n";
    struct sse_reader *reader = sse_reader_create();
    struct buffer trace = {0};
    assert_int_equal(sse_reader_retry_ms(reader), SSE_RETRY_NONE);
    feed(reader, first, sizeof first - 1, &trace);
    sse_reader_restart(reader);
    feed(reader, second, sizeof second - 1, &trace);
    assert_string_equal(trace.data, "<message|whole>");
    assert_string_equal(sse_reader_last_id(reader), "a");
    assert_int_equal(sse_reader_retry_ms(reader), 25);
    feed(reader, third, sizeof third - 1, &trace);
    assert_null(sse_reader_last_id(reader));
    buffer_free(&trace);
    sse_reader_free(reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_end_in_lf_cr_or_both),
        cmocka_unit_test(only_the_first_byte_order_mark_is_dropped),
        cmocka_unit_test(a_value_loses_one_leading_space),
        cmocka_unit_test(comments_and_other_fields_are_skipped),
        cmocka_unit_test(a_name_lasts_for_one_event),
        cmocka_unit_test(an_event_without_its_blank_line_is_withheld),
        cmocka_unit_test(data_keeps_nul_bytes),
        cmocka_unit_test(an_event_is_bounded_but_a_stream_is_not),
        cmocka_unit_test(an_id_counts_once_its_event_is_whole_and_outlasts_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
