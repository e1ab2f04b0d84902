/* cJSON's parser accepts some malformed input, damages some valid input and is slow on long
 * strings, so this one builds its trees. */
#include "base/json/json.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/table.h"
#include "base/text.h"

enum {
    EXACT_DIGITS_MAX = 15,
    NARROW_OBJECT_MAX = 16,
    UTF8_BYTES_MAX = 4,
};

struct rules {
    bool is_text;
    bool refuses_repeats;
    bool is_limited; /* by the operator, and then `depth_max` is theirs too */
    int64_t depth_max;
};

static const char too_deep[] = "values are nested too deeply";
static const char raw_control[] = "a string has a raw line break or control character";
static const char too_many[] = "there are too many values";

struct scanner {
    const char *start;
    const char *cursor;
    const char *end;
    const char *copied;   /* of the string being read, what is before this is in `string` */
    struct buffer string; /* stays empty while it can be taken as it stands */
    bool has_repeats;
    struct rules rules;
    int64_t value_count;
    const char *problem;
};

static bool fail(struct scanner *scanner, const char *problem)
{
    scanner->problem = problem;
    return false;
}

static char peek(const struct scanner *scanner)
{
    return (char)(scanner->cursor < scanner->end ? *scanner->cursor : 0);
}

static bool accept(struct scanner *scanner, char byte)
{
    if (peek(scanner) != byte)
        return false;
    scanner->cursor++;
    return true;
}

static void skip_space(struct scanner *scanner)
{
    while (accept(scanner, ' ') || accept(scanner, '\n') || accept(scanner, '\r') ||
           accept(scanner, '\t'))
        continue;
}

/* Puts `character` in the place of the input from `token` to the cursor. */
static bool rewrite(struct scanner *scanner, const char *token, uint32_t character)
{
    buffer_append(&scanner->string, scanner->copied, (size_t)(token - scanner->copied));
    text_append_character(&scanner->string, character);
    scanner->copied = scanner->cursor;
    return true;
}

static bool accept_code_unit(struct scanner *scanner, uint32_t *unit)
{
    if (scanner->end - scanner->cursor < 6 || memcmp(scanner->cursor, "\\u", 2) != 0)
        return false;
    char digits[5] = {0};
    memcpy(digits, scanner->cursor + 2, 4);
    if (strspn(digits, "0123456789abcdefABCDEF") != 4)
        return false;
    *unit = (uint32_t)strtoul(digits, NULL, 16);
    scanner->cursor += 6;
    return true;
}

static bool scan_escape(struct scanner *scanner)
{
    static const char escaped[] = "\"\\/bfnrt", plain[] = "\"\\/\b\f\n\r\t";
    const char *token = scanner->cursor;
    uint32_t unit, low;
    if (!accept_code_unit(scanner, &unit)) {
        scanner->cursor++;
        const char *known = peek(scanner) ? strchr(escaped, peek(scanner)) : NULL;
        if (!known)
            return fail(scanner, "a string has a malformed escape");
        scanner->cursor++;
        return rewrite(scanner, token, (unsigned char)plain[known - escaped]);
    }
    if (unit >= 0xD800 && unit < 0xDC00 && accept_code_unit(scanner, &low)) {
        if (low >= 0xDC00 && low <= 0xDFFF)
            unit = 0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00);
        else
            scanner->cursor -= 6;
    }
    return rewrite(scanner, token, unit);
}

/* Halves of a pair that arrived apart are joined, so that the string equals its usual spelling. */
static bool scan_text_character(struct scanner *scanner)
{
    const char *token = scanner->cursor, *next = token;
    uint32_t character = text_next(&next);
    if (!character)
        return fail(scanner, raw_control);
    scanner->cursor = next;
    return next - token <= UTF8_BYTES_MAX || rewrite(scanner, token, character);
}

static bool scan_character(struct scanner *scanner)
{
    unsigned char byte = (unsigned char)*scanner->cursor;
    if (byte == '\\')
        return scan_escape(scanner);
    if (byte < ' ')
        return fail(scanner, raw_control);
    if (scanner->rules.is_text)
        return scan_text_character(scanner);
    size_t length = text_utf8_length(scanner->cursor, (size_t)(scanner->end - scanner->cursor));
    scanner->cursor += length;
    return length || fail(scanner, "a string is not UTF-8");
}

/* Returns the input from `start` to the cursor, for the caller to free. */
static char *copy_from(const struct scanner *scanner, const char *start)
{
    size_t length = (size_t)(scanner->cursor - start);
    char *copy = memcpy(memory_resize(NULL, length + 1), start, length);
    copy[length] = '\0';
    return copy;
}

static bool scan_string(struct scanner *scanner, char **text)
{
    scanner->copied = ++scanner->cursor;
    for (;;) {
        scanner->cursor = text_skip_plain(scanner->cursor, scanner->end);
        if (scanner->cursor == scanner->end)
            return fail(scanner, "a string has no closing quote");
        if (*scanner->cursor == '"')
            break;
        if (!scan_character(scanner))
            return false;
    }
    if (scanner->string.length) {
        buffer_append(&scanner->string, scanner->copied,
                      (size_t)(scanner->cursor - scanner->copied));
        *text = memory_copy_string(scanner->string.data);
        buffer_truncate(&scanner->string, 0);
    } else {
        *text = copy_from(scanner, scanner->copied);
    }
    return accept(scanner, '"');
}

static bool accept_digits(struct scanner *scanner)
{
    const char *first = scanner->cursor;
    while (isdigit((unsigned char)peek(scanner)))
        scanner->cursor++;
    return scanner->cursor > first;
}

static double read_integer(const char *start, const char *end)
{
    double magnitude = 0;
    for (const char *digit = start + (*start == '-'); digit < end; digit++)
        magnitude = magnitude * 10 + (*digit - '0');
    return *start == '-' ? -magnitude : magnitude;
}

/* Any number but a short integer keeps its digits in `valuestring`. */
static bool scan_number(struct scanner *scanner, cJSON *value)
{
    const char *token = scanner->cursor;
    accept(scanner, '-');
    bool valid = accept(scanner, '0') || accept_digits(scanner);
    const char *integer_end = scanner->cursor;
    if (valid && accept(scanner, '.'))
        valid = accept_digits(scanner);
    if (valid && (accept(scanner, 'e') || accept(scanner, 'E'))) {
        if (!accept(scanner, '+'))
            accept(scanner, '-');
        valid = accept_digits(scanner);
    }
    if (!valid)
        return fail(scanner, "a number is malformed");
    if (scanner->cursor != integer_end || integer_end - token > EXACT_DIGITS_MAX)
        value->valuestring = copy_from(scanner, token);
    value->type = cJSON_Number;
    cJSON_SetNumberHelper(value, value->valuestring ? strtod(value->valuestring, NULL)
                                                    : read_integer(token, integer_end));
    return true;
}

static bool accept_word(struct scanner *scanner, const char *word)
{
    size_t length = strlen(word);
    if ((size_t)(scanner->end - scanner->cursor) < length ||
        memcmp(scanner->cursor, word, length) != 0)
        return false;
    scanner->cursor += length;
    return true;
}

static bool may_repeat_keys(const cJSON *object)
{
    size_t count = 0;
    JSON_EACH (member, object) {
        if (++count > NARROW_OBJECT_MAX)
            return true;
        for (const cJSON *earlier = object->child; earlier != member; earlier = earlier->next)
            if (earlier->string[0] == member->string[0] &&
                strcmp(earlier->string, member->string) == 0)
                return true;
    }
    return false;
}

/* Returns whether any key was repeated. */
static bool drop_repeated_keys(cJSON *object)
{
    bool repeats = false;
    struct table seen = {0};
    for (cJSON *member = object->child; member; member = member->next) {
        cJSON *earlier = table_get(&seen, member->string);
        repeats |= earlier != NULL;
        if (earlier)
            cJSON_Delete(cJSON_DetachItemViaPointer(object, earlier));
        table_put(&seen, member->string, member);
    }
    table_free(&seen);
    return repeats;
}

static bool scan_value(struct scanner *scanner, cJSON *value, int depth);

static bool scan_key(struct scanner *scanner, cJSON *member)
{
    skip_space(scanner);
    if (peek(scanner) != '"')
        return fail(scanner, "expected a key in double quotes");
    if (!scan_string(scanner, &member->string))
        return false;
    skip_space(scanner);
    return accept(scanner, ':') || fail(scanner, "expected a colon");
}

static bool scan_children(struct scanner *scanner, cJSON *parent, int depth)
{
    if (depth >= scanner->rules.depth_max)
        return fail(scanner, too_deep);
    bool is_object = *scanner->cursor++ == '{';
    char closer = is_object ? '}' : ']';
    parent->type = is_object ? cJSON_Object : cJSON_Array;
    skip_space(scanner);
    if (accept(scanner, closer))
        return true;
    do {
        cJSON *child = cJSON_CreateNull();
        json_append(parent, child);
        if ((is_object && !scan_key(scanner, child)) || !scan_value(scanner, child, depth + 1))
            return false;
        skip_space(scanner);
    } while (accept(scanner, ','));
    scanner->has_repeats |= is_object && may_repeat_keys(parent) && drop_repeated_keys(parent);
    return accept(scanner, closer) ||
           fail(scanner, is_object ? "expected a comma or }" : "expected a comma or ]");
}

/* Fills in `value`, which is null and already in the tree, so that a failure has one thing to free.
 */
static bool scan_value(struct scanner *scanner, cJSON *value, int depth)
{
    if (scanner->rules.is_limited && ++scanner->value_count > limits.json_values)
        return fail(scanner, too_many);
    skip_space(scanner);
    char byte = peek(scanner);
    if (byte == '"') {
        value->type = cJSON_String;
        return scan_string(scanner, &value->valuestring);
    }
    if (byte == '{' || byte == '[')
        return scan_children(scanner, value, depth);
    if (byte == '-' || isdigit((unsigned char)byte))
        return scan_number(scanner, value);
    value->type = byte == 't' ? cJSON_True : byte == 'f' ? cJSON_False : cJSON_NULL;
    return accept_word(scanner, "null") || accept_word(scanner, "true") ||
           accept_word(scanner, "false") || fail(scanner, "expected a value");
}

static void report_syntax(const struct scanner *scanner, struct error *error)
{
    size_t line = 1, column = 1;
    for (const char *byte = scanner->start; byte < scanner->cursor; byte++) {
        line += *byte == '\n';
        column = *byte == '\n' ? 1 : column + 1;
    }
    const char *problem = scanner->problem;
    size_t length = (size_t)(scanner->end - scanner->start);
    if (length >= 2 && (memcmp(scanner->start, "\xFF\xFE", 2) == 0 ||
                        memcmp(scanner->start, "\xFE\xFF", 2) == 0 || !scanner->start[1]))
        problem = "the text looks like UTF-16 and must be UTF-8";
    else if (scanner->cursor == scanner->end)
        problem = "the text ends too early";
    else if (peek(scanner) == '/' || peek(scanner) == '#')
        problem = "JSON has no comments";
    error_set(error, "invalid_json", "%s (line %zu, column %zu)", problem, line, column);
}

static void report(const struct scanner *scanner, struct error *error)
{
    if (scanner->problem == too_many)
        error_set(error, "request_too_large", "%s: more than %" PRId64 " (limits.jsonValues)",
                  too_many, limits.json_values);
    else if (scanner->problem == too_deep && scanner->rules.is_limited)
        error_set(error, "request_too_large", "%s: more than %" PRId64 " levels (limits.jsonDepth)",
                  too_deep, limits.json_depth);
    else
        report_syntax(scanner, error);
}

static cJSON *parse(const char *bytes, size_t length, struct rules rules, struct error *error)
{
    struct scanner scanner = {
        .start = bytes, .cursor = bytes, .end = bytes + length, .rules = rules};
    accept_word(&scanner, "\xEF\xBB\xBF");
    cJSON *value = cJSON_CreateNull();
    if (scan_value(&scanner, value, 0)) {
        skip_space(&scanner);
        if (scanner.cursor != scanner.end)
            fail(&scanner, "there is more after the value");
    }
    buffer_free(&scanner.string);

    if (scanner.problem)
        report(&scanner, error);
    else if (scanner.has_repeats && rules.refuses_repeats)
        error_set(error, "invalid_json", "an object has the same key twice");
    else
        return value;
    json_free(value);
    return NULL;
}

cJSON *json_parse(const char *bytes, size_t length, struct error *error)
{
    return parse(bytes, length, (struct rules){.depth_max = JSON_DEPTH_MAX}, error);
}

cJSON *json_parse_stored(const char *bytes, size_t length, struct error *error)
{
    return parse(bytes, length, (struct rules){.depth_max = JSON_STORED_DEPTH_MAX}, error);
}

cJSON *json_parse_text(const char *text, struct error *error)
{
    struct rules rules = {.is_text = true, .depth_max = JSON_DEPTH_MAX};
    return parse(text, strlen(text), rules, error);
}

cJSON *json_parse_unambiguous_text(const char *text, struct error *error)
{
    struct rules rules = {.is_text = true, .refuses_repeats = true, .depth_max = JSON_DEPTH_MAX};
    return parse(text, strlen(text), rules, error);
}

cJSON *json_parse_request(const char *bytes, size_t length, struct error *error)
{
    struct rules rules = {.is_limited = true, .depth_max = limits.json_depth};
    return parse(bytes, length, rules, error);
}

cJSON *json_parse_request_text(const char *text, struct error *error)
{
    struct rules rules = {.is_text = true, .is_limited = true, .depth_max = limits.json_depth};
    return parse(text, strlen(text), rules, error);
}
