#include "schema/schema_pattern.h"

#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/memory.h"
#include "base/text.h"

enum {
    MATCH_CALLS_MAX = 1000 * 1000,
    MATCH_HEAP_KIB_MAX = 64 * 1024,
    MATCH_SETUP_STEPS = 64,
    MATCH_ITEM_STEPS = 4,
};

/* ECMAScript's \s and \S, as the inside of a class. PCRE2's own know only ASCII. */
#define SPACES "\\t-\\r \\xa0\\u1680\\u2000-\\u200a\\u2028\\u2029\\u202f\\u205f\\u3000\\ufeff"
#define NOT_SPACES                                                                                 \
    "\\x00-\\x08\\x0e-\\x1f!-\\x9f\\xa1-\\u167f\\u1681-\\u1fff\\u200b-\\u2027\\u202a-\\u202e"      \
    "\\u2030-\\u205e\\u2060-\\u2fff\\u3001-\\ufefe\\uff00-\\u{10ffff}"

/* \w and \W. In ECMAScript a word is ASCII, but many schemas come from pydantic, whose own check
 * takes any script. \d stays ASCII, since it guards amounts and ids. */
#define WORD "\\p{L}\\p{M}\\p{N}\\p{Pc}\\u200c\\u200d"
#define NOT_WORD "\\p{Pd}\\p{Ps}\\p{Pe}\\p{Pi}\\p{Pf}\\p{Po}\\p{S}\\p{Z}\\p{C}"
#define WORD_EDGE "(?<=[" WORD "])(?![" WORD "])|(?<![" WORD "])(?=[" WORD "])"

struct schema_pattern {
    pcre2_code *code;
};

struct meter {
    size_t steps;
    size_t steps_max;
    size_t position;
};

/* What may follow `\p{` in ECMAScript, and how PCRE2 spells it. */
static const struct {
    const char *theirs;
    const char *ours;
} property_names[] = {
    {"General_Category=", ""},
    {"gc=", ""},
    {"Letter}", "L}"},
    {"Lowercase_Letter}", "Ll}"},
    {"Uppercase_Letter}", "Lu}"},
    {"Mark}", "M}"},
    {"Number}", "N}"},
    {"Decimal_Number}", "Nd}"},
    {"Punctuation}", "P}"},
    {"Symbol}", "S}"},
    {"Currency_Symbol}", "Sc}"},
    {"Separator}", "Z}"},
    {"Space_Separator}", "Zs}"},
    {"Control}", "Cc}"},
};

static const char *translate_property(struct buffer *output, const char *name)
{
    for (size_t index = 0; index < COUNT_OF(property_names); index++) {
        size_t length = strlen(property_names[index].theirs);
        if (strncmp(name, property_names[index].theirs, length) != 0)
            continue;
        buffer_append_string(output, property_names[index].ours);
        name += length;
        if (name[-1] == '}')
            break;
    }
    return name;
}

/* Translates the escape whose backslash is at `source`, and returns what follows it. */
static const char *translate_escape(struct buffer *output, const char *source, bool in_class)
{
    char letter = source[1];
    if ((letter == 'p' || letter == 'P') && source[2] == '{') {
        buffer_append(output, source, 3);
        return translate_property(output, source + 3);
    }
    if (letter == 's' || letter == 'S')
        buffer_format(output, in_class ? "%s" : "[%s]", letter == 's' ? SPACES : NOT_SPACES);
    else if (letter == 'w' || letter == 'W')
        buffer_format(output, in_class ? "%s" : "[%s]", letter == 'w' ? WORD : NOT_WORD);
    else if ((letter == 'b' || letter == 'B') && !in_class)
        buffer_format(output, "(?%c%s)", letter == 'b' ? '=' : '!', WORD_EDGE);
    else if (letter == 'v')
        buffer_append_string(output, "\\x0b");
    else
        buffer_append(output, source, 2);

    /* The hyphen in [\w-.] is an ordinary character, where PCRE2 would see a broken range. */
    if (in_class && source[2] == '-' && strchr("dDsSwW", letter)) {
        buffer_append_string(output, "\\-");
        return source + 3;
    }
    return source + 2;
}

/* Rewrites the differences between the dialects that PCRE2 has no option for. */
static void translate(struct buffer *output, const char *source)
{
    bool in_class = false;
    while (*source) {
        if (source[0] == '\\' && source[1]) {
            source = translate_escape(output, source, in_class);
            continue;
        }
        if (*source == '[' || *source == ']')
            in_class = *source == '[';
        buffer_append_byte(output, *source++);
    }
}

struct schema_pattern *schema_pattern_compile(const char *source, struct error *error)
{
    const uint32_t options = PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_ALLOW_EMPTY_CLASS |
                             PCRE2_MATCH_UNSET_BACKREF | PCRE2_NEVER_BACKSLASH_C |
                             PCRE2_AUTO_CALLOUT;
    struct buffer translated = {0}, bytes = {0};
    translate(&translated, source);
    text_to_bytes(&bytes, buffer_string(&translated));

    pcre2_compile_context *context = memory_require(pcre2_compile_context_create(NULL));
    pcre2_set_compile_extra_options(context, PCRE2_EXTRA_ALT_BSUX);
    pcre2_set_newline(context, PCRE2_NEWLINE_ANYCRLF);
    int status;
    size_t offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)buffer_string(&bytes), bytes.length, options,
                                     &status, &offset, context);
    pcre2_compile_context_free(context);
    buffer_free(&translated);
    buffer_free(&bytes);

    if (!code) {
        PCRE2_UCHAR reason[256];
        pcre2_get_error_message(status, reason, sizeof reason);
        error_set(error, "invalid_schema", "%s", (const char *)reason);
        return NULL;
    }
    struct schema_pattern *pattern = memory_allocate(sizeof *pattern);
    pattern->code = code;
    return pattern;
}

void schema_pattern_free(struct schema_pattern *pattern)
{
    pcre2_code_free(pattern->code);
    free(pattern);
}

/* PCRE2's match limit starts afresh at each position and does not count a scan, so alone it lets
 * [a-z]+[0-9] take quadratic time. This runs before each item of the pattern and counts both. */
static int count_work(pcre2_callout_block *block, void *context)
{
    struct meter *meter = context;
    meter->steps += MATCH_ITEM_STEPS;
    if (block->current_position > meter->position)
        meter->steps += block->current_position - meter->position;
    meter->position = block->current_position;
    return meter->steps > meter->steps_max ? PCRE2_ERROR_CALLOUT : 0;
}

enum schema_match schema_pattern_match(const struct schema_pattern *pattern, const char *text,
                                       size_t *steps, size_t steps_max)
{
    struct buffer bytes = {0};
    text_to_bytes(&bytes, text);
    struct meter meter = {.steps = *steps + MATCH_SETUP_STEPS + 2 * bytes.length,
                          .steps_max = steps_max};

    pcre2_match_context *context = memory_require(pcre2_match_context_create(NULL));
    pcre2_set_match_limit(context, MATCH_CALLS_MAX);
    pcre2_set_heap_limit(context, MATCH_HEAP_KIB_MAX);
    pcre2_set_callout(context, count_work, &meter);
    pcre2_match_data *match = memory_require(pcre2_match_data_create(1, NULL));
    int status = pcre2_match(pattern->code, (PCRE2_SPTR)buffer_string(&bytes), bytes.length, 0, 0,
                             match, context);
    pcre2_match_data_free(match);
    pcre2_match_context_free(context);
    buffer_free(&bytes);

    *steps = meter.steps;
    if (status == PCRE2_ERROR_NOMATCH)
        return SCHEMA_MATCH_NO;
    return status >= 0 ? SCHEMA_MATCH_YES : SCHEMA_MATCH_TOO_COSTLY;
}
