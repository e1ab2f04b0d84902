#include "support/test.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json/json_build.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/shared_buffer.h"

/* Parses from an allocation of the exact size, so that the sanitizer sees a read past the end. */
static cJSON *parse_exactly(const char *bytes, size_t length, struct error *error)
{
    char *copy = memcpy(memory_allocate(length), bytes, length);
    cJSON *value = json_parse(copy, length, error);
    free(copy);
    return value;
}

/* Frees the value. */
static void expect_printed(cJSON *value, const char *expected)
{
    assert_non_null(value);
    char *printed = json_print(value);
    assert_string_equal(printed, expected);
    assert_int_equal(json_size(value), strlen(expected));
    free(printed);
    json_free(value);
}

static void expect_rewritten(const char *input, const char *expected)
{
    struct error error;
    expect_printed(parse_exactly(input, strlen(input), &error), expected);
}

static void expect_unchanged(const char *input)
{
    expect_rewritten(input, input);
}

static void expect_error(const char *input, const char *message)
{
    struct error error;
    assert_null(parse_exactly(input, strlen(input), &error));
    assert_string_equal(error.code, "invalid_json");
    assert_string_equal(error.message, message);
}

static bool equal(const char *first_quoted, const char *second_quoted)
{
    cJSON *first = test_json(first_quoted), *second = test_json(second_quoted);
    bool answer = json_equal(first, second), reversed = json_equal(second, first);
    assert_int_equal(answer, reversed);
    json_free(first);
    json_free(second);
    return answer;
}

TEST(nul_survives_in_keys_and_strings)
{
    expect_unchanged("{\"a\\u0000b\":\"\\u0000\",\"a\\u0000c\":\"x\\u0000y\"}");
    expect_unchanged("\"\\\\u0000\"");
    cJSON *value = test_json("'x\\u0000y'");
    assert_string_equal(value->valuestring, "x\xC0\x80y");
    json_free(value);
}

TEST(lone_surrogates_survive_and_pairs_join)
{
    expect_unchanged("[\"\\ud83d\",\"\\ude00\",\"\\ude00\\ud83d\",\"\\ud83dx\",\"\\ud83d\\n\"]");
    expect_rewritten("\"\\uD83D\\uDE00\"", "\"😀\"");
    expect_rewritten("\"\\ud83d\\ud83d\\ude00\\ud83d\\u0041\"", "\"\\ud83d😀\\ud83dA\"");
}

TEST(a_pair_split_between_two_strings_joins_when_they_do)
{
    cJSON *high = test_json("'a\\ud83d'"), *low = test_json("'\\ude00b'");
    char *joined = memory_format("%s%s", high->valuestring, low->valuestring);
    expect_printed(cJSON_CreateString(joined), "\"a😀b\"");
    free(joined);
    json_free(high);
    json_free(low);
}

TEST(only_what_must_be_escaped_is)
{
    expect_unchanged("\"\\\"\\\\\\b\\f\\n\\r\\t\\u001f é 한 \u2028 😀\"");
    expect_rewritten("\"\\/\\u00e9\"", "\"/é\"");
}

TEST(a_long_string_may_have_anything_anywhere)
{
    static const char *const pieces[] = {"\\n", "\\\"", "\\\\", "\\u0000", "\\ud83d", "é", "한"};
    for (int place = 0; place < 40; place++) {
        for (size_t index = 0; index < COUNT_OF(pieces); index++) {
            char *text = memory_format("\"%*s%s%*s\"", place, "", pieces[index], 40 - place, "");
            expect_unchanged(text);
            struct error error;
            text[place + 1] = index % 2 ? '\x1F' : '\xFF';
            assert_null(parse_exactly(text, strlen(text), &error));
            free(text);
        }
    }
}

TEST(numbers_keep_their_digits)
{
    expect_unchanged("[0,-0,-1,999999999999999,9007199254740991,9007199254740993,1.0,1.10,1E+2,"
                     "0.30000000000000004,1e999,-1e-999,123456789012345678901234567890]");
    expect_unchanged("1.50");
    cJSON *value = test_json("{'price':2.50}");
    assert_true(cJSON_IsNumber(json_get(value, "price")));
    assert_true(json_get(value, "price")->valuedouble == 2.5);
    expect_printed(json_copy(value), "{\"price\":2.50}");
    json_free(value);
}

TEST(numbers_that_we_make_print_exactly)
{
    expect_printed(cJSON_CreateNumber(9007199254740991.0), "9007199254740991");
    expect_printed(cJSON_CreateNumber(0.1), "0.1");
    expect_printed(cJSON_CreateNumber(0.1 + 0.2), "0.30000000000000004");
    expect_printed(cJSON_CreateNumber(INFINITY), "null");
}

TEST(the_last_of_equal_keys_wins)
{
    expect_rewritten("{\"a\":1,\"A\":2,\"\\u0061\":3}", "{\"A\":2,\"a\":3}");
    struct buffer wide = {0};
    for (int index = 0; index < 100; index++)
        buffer_format(&wide, "%c'%d':%d", index ? ',' : '{', index % 50, index);
    buffer_append_byte(&wide, '}');
    cJSON *value = test_json(wide.data);
    assert_int_equal(cJSON_GetArraySize(value), 50);
    assert_int_equal(json_get_integer(value, "0", -1), 50);
    json_free(value);
    buffer_free(&wide);
}

static bool parses_at_depth(cJSON *(*parse)(const char *, size_t, struct error *), size_t depth)
{
    char *text = memory_allocate(2 * depth);
    memset(text, '[', depth);
    memset(text + depth, ']', depth);
    struct error error;
    cJSON *value = parse(text, 2 * depth, &error);
    bool parsed = value != NULL;
    if (!parsed)
        assert_non_null(strstr(error.message, "values are nested too deeply"));
    json_free(value);
    free(text);
    return parsed;
}

TEST(depth_is_bounded)
{
    assert_true(parses_at_depth(json_parse, JSON_DEPTH_MAX));
    assert_false(parses_at_depth(json_parse, JSON_DEPTH_MAX + 1));
    assert_false(parses_at_depth(json_parse, 1000000));
    assert_true(parses_at_depth(json_parse_stored, JSON_STORED_DEPTH_MAX));
    assert_false(parses_at_depth(json_parse_stored, JSON_STORED_DEPTH_MAX + 1));
}

static void expect_too_large(const char *text, const char *key)
{
    struct error error;
    assert_null(json_parse_request(text, strlen(text), &error));
    assert_string_equal(error.code, "request_too_large");
    assert_non_null(strstr(error.message, key));
    assert_null(json_parse_request_text(text, &error));
    assert_non_null(strstr(error.message, key));
    expect_printed(json_parse_stored(text, strlen(text), &error), text);
    expect_printed(json_parse_text(text, &error), text);
}

TEST(the_limits_bind_only_requests)
{
    struct limits defaults = limits;
    limits.json_depth = 2;
    limits.json_values = 4;
    struct error error;
    expect_printed(json_parse_request("{\"a\":[1,2]}", 11, &error), "{\"a\":[1,2]}");
    expect_too_large("{\"a\":[1,2,3]}", "limits.jsonValues");
    expect_too_large("{\"a\":[[]]}", "limits.jsonDepth");
    assert_null(json_parse_request("[1,", 3, &error));
    assert_string_equal(error.code, "invalid_json");
    limits = defaults;
}

TEST(one_byte_order_mark_is_skipped)
{
    expect_rewritten("\uFEFF {} \r\n", "{}");
    expect_rewritten("\uFEFF1", "1");
    expect_rewritten("\uFEFF[1.0,\"\uFEFF\"]", "[1.0,\"\uFEFF\"]");
    expect_error("\uFEFF\uFEFF1", "expected a value (line 1, column 4)");
    expect_error("\xFF\xFE{", "the text looks like UTF-16 and must be UTF-8 (line 1, column 1)");
}

TEST(errors_give_the_cause_and_the_place)
{
    expect_error("", "the text ends too early (line 1, column 1)");
    expect_error("{\n  \"a\": 1,\n}", "expected a key in double quotes (line 3, column 1)");
    expect_error("{\"a\" 1}", "expected a colon (line 1, column 6)");
    expect_error("[1 2]", "expected a comma or ] (line 1, column 4)");
    expect_error("[1,]", "expected a value (line 1, column 4)");
    expect_error("[NaN]", "expected a value (line 1, column 2)");
    expect_error("[01]", "expected a comma or ] (line 1, column 3)");
    expect_error("[1.]", "a number is malformed (line 1, column 4)");
    expect_error("{} x", "there is more after the value (line 1, column 4)");
    expect_error("[1 // one\n]", "JSON has no comments (line 1, column 4)");
    expect_error("\"\\uZZZZ\"", "a string has a malformed escape (line 1, column 3)");
    expect_error("\"a\nb\"",
                 "a string has a raw line break or control character (line 1, column 3)");
}

TEST(only_text_may_hold_our_additions_to_utf8)
{
    expect_error("\"\xC0\x80\"", "a string is not UTF-8 (line 1, column 2)");
    expect_error("\"\xED\xA0\xBD\"", "a string is not UTF-8 (line 1, column 2)");
    expect_error("\"\3771.5\"", "a string is not UTF-8 (line 1, column 2)");
    struct error error;
    expect_printed(json_parse_text("\"\xED\xA0\xBD\"", &error), "\"\\ud83d\"");
    assert_null(parse_exactly("[1]\0", 4, &error));
}

/* Arguments that pass go to the tool and back to the model as they are written. */
TEST(a_nul_needs_its_escape_in_text_too)
{
    struct error error;
    expect_printed(json_parse_text("\"\\u0000\"", &error), "\"\\u0000\"");
    assert_null(json_parse_text("{\"a\":\"\xC0\x80\"}", &error));
    assert_string_equal(error.message,
                        "a string has a raw line break or control character (line 1, column 7)");
}

TEST(a_pair_split_between_deltas_parses_as_its_character)
{
    struct error error;
    cJSON *value = json_parse_text("\"a\xED\xA0\xBD\xED\xB8\x80z\"", &error);
    assert_string_equal(value->valuestring, "a😀z");
    json_free(value);
}

static const char sample[] =
    "\uFEFF{\"a\\u0000\": [true, false, null, -12.5e+3, 7],\n"
    " \"b\": {\"\": \"é😀\\ud83d\\ude00\\ud83d\\\\\\\"\"}, \"c\": [[], {}]}";

TEST(every_prefix_of_a_document_fails_cleanly)
{
    struct error error;
    for (size_t length = 0; length < strlen(sample); length++) {
        error = (struct error){0};
        assert_null(parse_exactly(sample, length, &error));
        assert_string_equal(error.code, "invalid_json");
        assert_non_null(strstr(error.message, "(line "));
    }
    expect_rewritten(sample, "{\"a\\u0000\":[true,false,null,-12.5e+3,7],"
                             "\"b\":{\"\":\"é😀😀\\ud83d\\\\\\\"\"},\"c\":[[],{}]}");
}

/* Frees the value. */
static void expect_round_trip(cJSON *value)
{
    assert_non_null(value);
    struct error error;
    char *printed = json_print(value);
    cJSON *again = parse_exactly(printed, strlen(printed), &error);
    assert_true(json_equal(value, again));
    expect_printed(again, printed);
    free(printed);
    json_free(value);
}

TEST(any_one_changed_byte_is_refused_with_a_place_or_round_trips)
{
    for (size_t index = 0; index < strlen(sample); index++) {
        char changed[sizeof sample];
        memcpy(changed, sample, sizeof sample);
        for (int byte = 0; byte < 256; byte++) {
            struct error error;
            changed[index] = (char)byte;
            cJSON *value = parse_exactly(changed, strlen(sample), &error);
            if (value)
                expect_round_trip(value);
            else
                assert_non_null(strstr(error.message, "(line "));
        }
    }
}

TEST(outside_documents_round_trip)
{
    static const char *const paths[] = {
        "json-patch/tests.json",       "json-patch/spec_tests.json",
        "json-schema/const.json",      "json-schema/enum.json",
        "json-schema/maxLength.json",  "json-schema/multipleOf.json",
        "json-schema/properties.json", "json-schema/ref.json",
        "model-streams/expected.json", "copilotkit/run-second-turn.json",
    };
    for (size_t index = 0; index < COUNT_OF(paths); index++) {
        struct buffer contents = {0};
        struct error error;
        test_read_corpus(&contents, paths[index]);
        expect_round_trip(json_parse(contents.data, contents.length, &error));
        buffer_free(&contents);
    }
}

TEST(lookups_respect_case_and_type)
{
    cJSON *value = test_json("{'s':'x','n':3.0,'half':0.5,'huge':1e30,'no':false,'null':null}");
    assert_string_equal(json_get_string(value, "s"), "x");
    assert_null(json_get_string(value, "S"));
    assert_null(json_get_string(value, "n"));
    assert_int_equal(json_get_integer(value, "n", 9), 3);
    assert_int_equal(json_get_integer(value, "half", 9), 9);
    assert_int_equal(json_get_integer(value, "huge", 9), 9);
    assert_false(json_get_boolean(value, "no", true));
    assert_true(json_get_boolean(value, "s", true));
    assert_null(json_get(value, "null"));
    assert_non_null(json_member(value, "null"));
    assert_null(json_get(NULL, "s"));
    assert_null(json_get(json_get(value, "s"), "s"));
    json_free(value);
}

TEST(setters_replace_in_place_and_ignore_null)
{
    cJSON *value = test_json("{'a':1.50,'b':2,'c':3}");
    json_set_integer(value, "a", 4);
    json_set_string(value, "b", NULL);
    json_set_boolean(value, "B", true);
    json_remove(value, "c");
    json_set_copy(value, "d", json_get(value, "b"));
    expect_printed(value, "{\"a\":4,\"b\":2,\"B\":true,\"d\":2}");
}

TEST(members_are_written_only_when_present)
{
    struct buffer output = {0};
    cJSON *value = test_json("[null]");
    json_write_member(&output, "a", value);
    json_write_member(&output, "b", NULL);
    json_write_string_member(&output, "c", "\n");
    json_write_string_member(&output, "d", NULL);
    assert_string_equal(output.data, ",\"a\":[null],\"c\":\"\\n\"");
    json_free(value);
    buffer_free(&output);
}

TEST(equality_is_by_value)
{
    assert_true(equal("{'a':1,'b':[null,'x']}", "{'b':[null,'x'],'a':1.0}"));
    assert_false(equal("{'a':1}", "{'a':1,'b':1}"));
    assert_false(equal("{'a':1}", "{'A':1}"));
    assert_false(equal("[1,2]", "[2,1]"));
    assert_false(equal("[1]", "[1,1]"));
    assert_false(equal("true", "false"));
    assert_false(equal("1.5", "'1.5'"));
    assert_false(equal("'a\\u0000b'", "'a\\u0000c'"));
}

TEST(a_shape_is_built_without_the_members_that_are_null)
{
    const char *absent = json_get_string(NULL, "a");
    expect_printed(json_build("{a: [b, true, {}, %s, %p], %s: %jd, c: %s, d: %p, e: %p, f: %s}",
                              absent, NULL, "x y", (int64_t)-7, absent, NULL, cJSON_CreateNull(),
                              "false"),
                   "{\"a\":[\"b\",true,{}],\"x y\":-7,\"e\":null,\"f\":\"false\"}");
}

TEST(a_long_text_is_held_once_and_outlives_its_first_value)
{
    char *text = memory_format("\"%0*d\"", 100000, 0);
    struct error error;
    cJSON *first = json_parse_text(text, &error), *again = json_parse_text(text, &error);
    cJSON *copy = json_copy(first);
    assert_ptr_equal(first->valuestring, again->valuestring);
    assert_ptr_equal(first->valuestring, copy->valuestring);
    json_free(first);
    json_free(again);
    expect_printed(json_copy(copy), text);

    text[50000] = '1';
    cJSON *other = json_parse_text(text, &error);
    assert_false(json_equal(other, copy));
    assert_int_not_equal(json_hash(0, other), json_hash(0, copy));
    expect_printed(other, text);

    text[50000] = '\\';
    text[50001] = 'n';
    cJSON *escaped = json_parse_text(text, &error);
    expect_printed(json_copy(escaped), text);
    json_free(escaped);
    json_free(copy);
    free(text);
}

TEST(a_long_text_is_a_piece_of_its_own_and_hashes_as_any_other)
{
    char *text = memory_format("{\"photo\":\"%050000d\"}", 7);
    struct error error;
    cJSON *value = json_parse_text(text, &error);
    struct list pieces = {0};
    struct buffer rest = {0};
    json_write_pieces(&pieces, &rest, value);
    assert_int_equal(pieces.count, 2);
    assert_string_equal(shared_buffer_data(pieces.items[0]), "{\"photo\":\"");
    assert_ptr_equal(shared_buffer_data(pieces.items[1]), value->child->valuestring);
    assert_string_equal(rest.data, "\"}");

    cJSON *unshared = cJSON_CreateString(value->child->valuestring);
    assert_int_equal(json_hash(0, unshared), json_hash(0, value->child));
    json_free(unshared);
    json_free(value);
    shared_buffer_list_free(&pieces);
    buffer_free(&rest);
    free(text);
}

TEST(a_value_outlives_the_wide_tree_that_it_is_taken_from)
{
    struct buffer text = {0};
    for (int row = 0; row < 10000; row++)
        buffer_format(&text, "%c{\"id\":%d,\"id\":\"%0*d\"}", row ? ',' : '[', row, row % 1200, 7);
    buffer_append_string(&text, ",{\"last\":[true]}]");
    struct error error;
    cJSON *parsed = json_parse_text(text.data, &error), *copy = json_copy(parsed);
    assert_true(json_equal(parsed, copy));
    for (int index = 0; index < 2; index++) {
        cJSON *tree = index ? copy : parsed, *last = json_detach(tree, tree->child->prev);
        json_free(tree);
        json_free(json_borrow(last));
        expect_printed(last, "{\"last\":[true]}");
    }
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nul_survives_in_keys_and_strings),
        cmocka_unit_test(lone_surrogates_survive_and_pairs_join),
        cmocka_unit_test(a_pair_split_between_two_strings_joins_when_they_do),
        cmocka_unit_test(only_what_must_be_escaped_is),
        cmocka_unit_test(a_long_string_may_have_anything_anywhere),
        cmocka_unit_test(numbers_keep_their_digits),
        cmocka_unit_test(numbers_that_we_make_print_exactly),
        cmocka_unit_test(the_last_of_equal_keys_wins),
        cmocka_unit_test(depth_is_bounded),
        cmocka_unit_test(the_limits_bind_only_requests),
        cmocka_unit_test(one_byte_order_mark_is_skipped),
        cmocka_unit_test(errors_give_the_cause_and_the_place),
        cmocka_unit_test(only_text_may_hold_our_additions_to_utf8),
        cmocka_unit_test(a_nul_needs_its_escape_in_text_too),
        cmocka_unit_test(a_pair_split_between_deltas_parses_as_its_character),
        cmocka_unit_test(every_prefix_of_a_document_fails_cleanly),
        cmocka_unit_test(any_one_changed_byte_is_refused_with_a_place_or_round_trips),
        cmocka_unit_test(outside_documents_round_trip),
        cmocka_unit_test(lookups_respect_case_and_type),
        cmocka_unit_test(setters_replace_in_place_and_ignore_null),
        cmocka_unit_test(members_are_written_only_when_present),
        cmocka_unit_test(equality_is_by_value),
        cmocka_unit_test(a_shape_is_built_without_the_members_that_are_null),
        cmocka_unit_test(a_long_text_is_held_once_and_outlives_its_first_value),
        cmocka_unit_test(a_long_text_is_a_piece_of_its_own_and_hashes_as_any_other),
        cmocka_unit_test(a_value_outlives_the_wide_tree_that_it_is_taken_from),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
