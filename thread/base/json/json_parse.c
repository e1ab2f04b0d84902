/* cJSON's parser accepts some malformed input, damages some valid input and is slow on long
 * strings, so this one builds its trees. */
#include "base/json/json_node.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/limits.h"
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
    const char *copied;    /* of the string being read, what is before this is in `string` */
    struct buffer *string; /* one of the next two, which stays empty while there is no escape */
    struct buffer key, text;
    struct json_slabs slabs;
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
    scanner->cursor = text_skip_space(scanner->cursor, scanner->end);
}

/* Puts `character` in the place of the input from `token` to the cursor. */
static bool rewrite(struct scanner *scanner, const char *token, uint32_t character)
{
    buffer_append(scanner->string, scanner->copied, (size_t)(token - scanner->copied));
    text_append_character(scanner->string, character);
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

/* `span` is valid until `scratch` is next used. */
static bool scan_string(struct scanner *scanner, struct buffer *scratch, struct json_span *span)
{
    scanner->string = scratch;
    scanner->copied = ++scanner->cursor;
    scratch->length = 0;
    for (span->is_plain = true;; span->is_plain = false) {
        scanner->cursor = text_skip_plain(scanner->cursor, scanner->end);
        if (scanner->cursor == scanner->end)
            return fail(scanner, "a string has no closing quote");
        if (*scanner->cursor == '"')
            break;
        if (!scan_character(scanner))
            return false;
    }
    span->start = scanner->copied;
    span->length = (size_t)(scanner->cursor++ - scanner->copied);
    if (scratch->length) {
        buffer_append(scratch, span->start, span->length);
        *span = (struct json_span){scratch->data, .length = scratch->length};
    }
    return true;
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
static cJSON *scan_number(struct scanner *scanner, struct json_span key)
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
    if (!valid && !fail(scanner, "a number is malformed"))
        return NULL;
    struct json_span digits = {0};
    if (scanner->cursor != integer_end || integer_end - token > EXACT_DIGITS_MAX)
        digits = (struct json_span){token, .length = (size_t)(scanner->cursor - token)};
    cJSON *value = json_node_create(&scanner->slabs, cJSON_Number, key, digits);
    cJSON_SetNumberHelper(value, value->valuestring ? strtod(value->valuestring, NULL)
                                                    : read_integer(token, integer_end));
    return value;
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
            json_free(json_detach(object, earlier));
        table_put(&seen, member->string, member);
    }
    table_free(&seen);
    return repeats;
}

static cJSON *scan_value(struct scanner *scanner, struct json_span key, int depth);

static bool scan_key(struct scanner *scanner, struct json_span *key)
{
    skip_space(scanner);
    if (peek(scanner) != '"')
        return fail(scanner, "expected a key in double quotes");
    if (!scan_string(scanner, &scanner->key, key))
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
    skip_space(scanner);
    if (accept(scanner, closer))
        return true;
    do {
        struct json_span key = {0};
        if (is_object && !scan_key(scanner, &key))
            return false;
        json_append(parent, scan_value(scanner, key, depth + 1));
        if (scanner->problem)
            return false;
        skip_space(scanner);
    } while (accept(scanner, ','));
    scanner->has_repeats |= is_object && may_repeat_keys(parent) && drop_repeated_keys(parent);
    return accept(scanner, closer) ||
           fail(scanner, is_object ? "expected a comma or }" : "expected a comma or ]");
}

/* After a failure it returns NULL, or what has been read so far. */
static cJSON *scan_value(struct scanner *scanner, struct json_span key, int depth)
{
    if (scanner->rules.is_limited && ++scanner->value_count > limits.json_values &&
        !fail(scanner, too_many))
        return NULL;
    skip_space(scanner);
    char byte = peek(scanner);
    struct json_span text = {0};
    if (byte == '"')
        return scan_string(scanner, &scanner->text, &text)
                   ? json_node_create(&scanner->slabs, cJSON_String, key, text)
                   : NULL;
    if (byte == '-' || isdigit((unsigned char)byte))
        return scan_number(scanner, key);
    if (byte == '{' || byte == '[') {
        cJSON *parent =
            json_node_create(&scanner->slabs, byte == '{' ? cJSON_Object : cJSON_Array, key, text);
        scan_children(scanner, parent, depth);
        return parent;
    }
    if (!accept_word(scanner, byte == 't' ? "true" : byte == 'f' ? "false" : "null"))
        fail(scanner, "expected a value");
    return json_node_create(&scanner->slabs,
                            byte == 't'   ? cJSON_True
                            : byte == 'f' ? cJSON_False
                                          : cJSON_NULL,
                            key, text);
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
    cJSON *value = scan_value(&scanner, (struct json_span){0}, 0);
    if (!scanner.problem) {
        skip_space(&scanner);
        if (scanner.cursor != scanner.end)
            fail(&scanner, "there is more after the value");
    }
    buffer_free(&scanner.key);
    buffer_free(&scanner.text);
    json_slabs_end(&scanner.slabs);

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

const char *json_read_string(const char *cursor, const char *end, char *text, size_t capacity)
{
    /* No escape is shorter than what it stands for, so this buffer never has to grow. */
    struct buffer scratch = {.capacity = capacity};
    scratch.data = text;
    struct scanner scanner = {.cursor = cursor,
                              .end = cursor + MIN((size_t)(end - cursor), capacity)};
    struct json_span span;
    if (peek(&scanner) != '"' || !scan_string(&scanner, &scratch, &span))
        return NULL;
    if (!scratch.length)
        buffer_append(&scratch, span.start, span.length);
    return scanner.cursor;
}

const char *json_read_count(const char *cursor, const char *end, int64_t *count)
{
    const char *first = cursor;
    for (*count = 0; cursor < end && *cursor >= '0' && *cursor <= '9'; cursor++) {
        if (cursor - first == EXACT_DIGITS_MAX || (cursor > first && *first == '0'))
            return NULL;
        *count = *count * 10 + (*cursor - '0');
    }
    return cursor > first && cursor < end && !strchr(".eE", *cursor) ? cursor : NULL;
}
