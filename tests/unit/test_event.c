#include <string.h>

#include "agui/event.h"
#include "support/test.h"

static bool read_bare(struct event *event, const char *bytes)
{
    static char strings[32];
    return event_read_bare_delta(event, bytes, strlen(bytes), strings, sizeof strings);
}

TEST(a_bare_delta_reads_as_it_was_written)
{
    static const struct event events[] = {
        {EVENT_TEXT_MESSAGE_CONTENT, "m", .text = ""},
        {EVENT_REASONING_MESSAGE_CONTENT, "\"m\"", .text = "é\n\xC0\x80\xED\xA0\xBD"},
        {EVENT_TEXT_MESSAGE_CONTENT, "m", .text = "a", .timestamp = 1800000000000},
        {EVENT_TOOL_CALL_ARGS, "c", .text = "{\"a\":\"\\\"}"},
    };
    for (size_t index = 0; index < sizeof events / sizeof *events; index++) {
        struct buffer bytes = {0};
        struct event event;
        event_write(&bytes, &events[index]);
        assert_true(read_bare(&event, bytes.data));
        assert_int_equal(event.type, events[index].type);
        assert_string_equal(event.id, events[index].id);
        assert_string_equal(event.text, events[index].text);
        assert_int_equal(event.timestamp, events[index].timestamp);
        assert_null(event.json);
        buffer_free(&bytes);
    }
}

#define ARGUMENTS(rest) "{\"type\":\"TOOL_CALL_ARGS\",\"toolCallId\":\"c\",\"delta\":" rest

TEST(other_bytes_are_not_a_bare_delta)
{
    struct event event;
    assert_true(read_bare(&event, ARGUMENTS("\"1234567890123456789012345678\"}")));
    assert_false(read_bare(&event, ARGUMENTS("\"12345678901234567890123456789\"}")));
    assert_false(read_bare(&event, ARGUMENTS("\"a\",\"metadata\":{}}")));
    assert_false(read_bare(&event, ARGUMENTS("\"a\",\"timestamp\":0}")));
    assert_false(read_bare(&event, ARGUMENTS("\"a\",\"timestamp\":-1}")));
    assert_false(read_bare(&event, ARGUMENTS("\"a\",\"timestamp\":1e3}")));
    assert_false(read_bare(&event, ARGUMENTS("\"a\",\"timestamp\":1")));
    assert_false(read_bare(&event, ARGUMENTS("\"a\"}}")));
    assert_false(read_bare(&event, ARGUMENTS("\"\\x\"}")));
    assert_false(read_bare(&event, ARGUMENTS("\"\xFF\"}")));
    assert_false(read_bare(&event, ARGUMENTS("")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bare_delta_reads_as_it_was_written),
        cmocka_unit_test(other_bytes_are_not_a_bare_delta),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
