/* cJSON accepts some malformed input and damages some valid input. So a first pass checks each
 * token and rewrites those that cJSON would damage, cJSON builds the tree, and a last pass restores
 * the numbers and drops repeated keys. */
#include "base/json.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/table.h"
#include "base/text.h"

/* Starts a string that stands in for a number. UTF-8 never contains this byte. */
#define NUMBER_MARK '\xFF'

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
    const char *copied; /* input before this is in `output` already */
    struct buffer output;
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

/* Copies the input up to `token`, and skips from there to the cursor for the caller to rewrite. */
static void rewrite_from(struct scanner *scanner, const char *token)
{
    buffer_append(&scanner->output, scanner->copied, (size_t)(token - scanner->copied));
    scanner->copied = scanner->cursor;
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
    const char *token = scanner->cursor;
    uint32_t unit, low;
    if (!accept_code_unit(scanner, &unit)) {
        scanner->cursor++;
        if (!peek(scanner) || !strchr("\"\\/bfnrt", peek(scanner)))
            return fail(scanner, "a string has a malformed escape");
        scanner->cursor++;
        return true;
    }
    if (unit >= 0xD800 && unit < 0xDC00 && accept_code_unit(scanner, &low)) {
        if (low >= 0xDC00 && low <= 0xDFFF)
            return true;
        scanner->cursor -= 6;
    }
    if (unit == 0 || (unit >= 0xD800 && unit <= 0xDFFF)) {
        rewrite_from(scanner, token);
        text_append_character(&scanner->output, unit);
    }
    return true;
}

/* Halves of a pair that arrived apart are joined, so that the string equals its usual spelling. */
static bool scan_text_character(struct scanner *scanner)
{
    const char *token = scanner->cursor, *next = token;
    uint32_t character = text_next(&next);
    if (!character)
        return fail(scanner, raw_control);
    scanner->cursor = next;
    if (next - token > UTF8_BYTES_MAX) {
        rewrite_from(scanner, token);
        text_append_character(&scanner->output, character);
    }
    return true;
}

/* Steps over ASCII that stands for itself, and returns false at the end of the input. */
static bool skip_plain(struct scanner *scanner)
{
    const char *cursor = scanner->cursor;
    while (cursor < scanner->end && (signed char)*cursor >= ' ' && *cursor != '"' &&
           *cursor != '\\')
        cursor++;
    scanner->cursor = cursor;
    return cursor < scanner->end;
}

static bool scan_string(struct scanner *scanner)
{
    scanner->cursor++;
    while (skip_plain(scanner)) {
        unsigned char byte = (unsigned char)*scanner->cursor;
        if (byte == '"')
            return accept(scanner, '"');
        if (byte == '\\') {
            if (!scan_escape(scanner))
                return false;
        } else if (byte < ' ') {
            return fail(scanner, raw_control);
        } else if (scanner->rules.is_text) {
            if (!scan_text_character(scanner))
                return false;
        } else {
            size_t length =
                text_utf8_length(scanner->cursor, (size_t)(scanner->end - scanner->cursor));
            if (!length)
                return fail(scanner, "a string is not UTF-8");
            scanner->cursor += length;
        }
    }
    return fail(scanner, "a string has no closing quote");
}

static bool accept_digits(struct scanner *scanner)
{
    const char *first = scanner->cursor;
    while (isdigit((unsigned char)peek(scanner)))
        scanner->cursor++;
    return scanner->cursor > first;
}

static bool scan_number(struct scanner *scanner)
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
    if (scanner->cursor != integer_end || integer_end - token > EXACT_DIGITS_MAX) {
        rewrite_from(scanner, token);
        buffer_append(&scanner->output, (char[]){'"', NUMBER_MARK}, 2);
        buffer_append(&scanner->output, token, (size_t)(scanner->cursor - token));
        buffer_append_byte(&scanner->output, '"');
    }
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

static bool scan_value(struct scanner *scanner, int depth);

static bool scan_key(struct scanner *scanner)
{
    skip_space(scanner);
    if (peek(scanner) != '"')
        return fail(scanner, "expected a key in double quotes");
    if (!scan_string(scanner))
        return false;
    skip_space(scanner);
    return accept(scanner, ':') || fail(scanner, "expected a colon");
}

static bool scan_children(struct scanner *scanner, char closer, int depth)
{
    if (depth >= scanner->rules.depth_max)
        return fail(scanner, too_deep);
    scanner->cursor++;
    skip_space(scanner);
    if (accept(scanner, closer))
        return true;
    do {
        if ((closer == '}' && !scan_key(scanner)) || !scan_value(scanner, depth + 1))
            return false;
        skip_space(scanner);
    } while (accept(scanner, ','));
    return accept(scanner, closer) ||
           fail(scanner, closer == '}' ? "expected a comma or }" : "expected a comma or ]");
}

static bool scan_value(struct scanner *scanner, int depth)
{
    if (scanner->rules.is_limited && ++scanner->value_count > limits.json_values)
        return fail(scanner, too_many);
    skip_space(scanner);
    char byte = peek(scanner);
    if (byte == '"')
        return scan_string(scanner);
    if (byte == '{' || byte == '[')
        return scan_children(scanner, byte == '{' ? '}' : ']', depth);
    if (byte == '-' || isdigit((unsigned char)byte))
        return scan_number(scanner);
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

/* This and the next return whether any key was repeated. */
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

static bool restore(cJSON *value)
{
    if (cJSON_IsString(value) && value->valuestring[0] == NUMBER_MARK) {
        memmove(value->valuestring, value->valuestring + 1, strlen(value->valuestring));
        value->type = cJSON_Number;
        value->valuedouble = strtod(value->valuestring, NULL);
    }
    bool repeats = cJSON_IsObject(value) && may_repeat_keys(value) && drop_repeated_keys(value);
    for (cJSON *child = value->child; child; child = child->next)
        repeats |= restore(child);
    return repeats;
}

static cJSON *parse(const char *bytes, size_t length, struct rules rules, struct error *error)
{
    struct scanner scanner = {
        .start = bytes, .cursor = bytes, .end = bytes + length, .rules = rules};
    accept_word(&scanner, "\xEF\xBB\xBF");
    scanner.copied = scanner.cursor;
    if (scan_value(&scanner, 0)) {
        skip_space(&scanner);
        if (scanner.cursor != scanner.end)
            fail(&scanner, "there is more after the value");
    }

    cJSON *value = NULL;
    if (scanner.problem) {
        report(&scanner, error);
    } else if (scanner.output.data) {
        rewrite_from(&scanner, scanner.end);
        value = cJSON_ParseWithLength(scanner.output.data, scanner.output.length);
    } else {
        value = cJSON_ParseWithLength(scanner.copied, (size_t)(scanner.end - scanner.copied));
    }
    buffer_free(&scanner.output);
    if (value && restore(value) && rules.refuses_repeats) {
        error_set(error, "invalid_json", "an object has the same key twice");
        cJSON_Delete(value);
        return NULL;
    }
    if (!value && !scanner.problem)
        error_set(error, "invalid_json", "the text is not JSON");
    return value;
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
