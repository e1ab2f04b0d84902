#include "effect/model/script_pattern.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/json/json.h"
#include "base/memory.h"
#include "base/text.h"

enum {
    MATCH_STEPS_MAX = 2000000,
    MATCH_BYTES_PER_STEP = 16,
    MATCH_HEAP_KIB_MAX = 16 * 1024,
};

struct script_pattern {
    pcre2_code *code;
    uint32_t group_count;
};

struct effort {
    size_t steps;
    size_t position;
};

struct script_pattern *script_pattern_compile(const char *expression, struct error *error)
{
    const uint32_t options =
        PCRE2_UTF | PCRE2_UCP | PCRE2_CASELESS | PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT;
    struct buffer bytes = {0};
    text_to_bytes(&bytes, expression);
    int cause;
    size_t offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)buffer_string(&bytes), bytes.length, options,
                                     &cause, &offset, NULL);
    buffer_free(&bytes);
    if (!code) {
        PCRE2_UCHAR message[128];
        pcre2_get_error_message(cause, message, sizeof message);
        error_set(error, "invalid_configuration", "is not a regular expression: %s at offset %zu",
                  (const char *)message, offset);
        return NULL;
    }
    struct script_pattern *pattern = memory_allocate(sizeof *pattern);
    pattern->code = code;
    pcre2_pattern_info(code, PCRE2_INFO_CAPTURECOUNT, &pattern->group_count);
    return pattern;
}

void script_pattern_free(struct script_pattern *pattern)
{
    if (pattern)
        pcre2_code_free(pattern->code);
    free(pattern);
}

/* PCRE2's own match limit starts again at each position of the subject and does not count
 * scanning, so a long message could still take quadratic time. This one covers the whole search. */
static int count_step(pcre2_callout_block *block, void *context)
{
    struct effort *effort = context;
    size_t position = block->current_position;
    size_t scanned = position > effort->position ? position - effort->position : 0;
    effort->position = position;
    effort->steps += 1 + scanned / MATCH_BYTES_PER_STEP;
    return effort->steps > MATCH_STEPS_MAX ? PCRE2_ERROR_MATCHLIMIT : 0;
}

/* Finds the place in `text` that text_to_bytes() moved to `offset`. */
static const char *locate(const char *text, size_t offset)
{
    for (size_t passed = 0; passed < offset && *text;) {
        uint32_t character = text_next(&text);
        passed += 1U + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    }
    return text;
}

static void take_groups(struct script_match *match, const char *text, pcre2_match_data *data)
{
    const size_t *offsets = pcre2_get_ovector_pointer(data);
    size_t count = pcre2_get_ovector_count(data);
    for (size_t index = 0; index < count && index < SCRIPT_GROUPS_MAX; index++, offsets += 2) {
        if (offsets[0] >= offsets[1])
            continue;
        const char *start = locate(text, offsets[0]);
        const char *end = locate(start, offsets[1] - offsets[0]);
        match->groups[index] = (struct script_group){start, (size_t)(end - start)};
    }
}

enum script_verdict script_pattern_match(const struct script_pattern *pattern, const char *text,
                                         struct script_match *match)
{
    *match = (struct script_match){0};
    if (!pattern) {
        match->groups[0] = (struct script_group){text, strlen(text)};
        return SCRIPT_MATCHED;
    }
    struct effort effort = {0};
    pcre2_match_context *context = memory_require(pcre2_match_context_create(NULL));
    pcre2_set_callout(context, count_step, &effort);
    pcre2_set_heap_limit(context, MATCH_HEAP_KIB_MAX);
    pcre2_match_data *data =
        memory_require(pcre2_match_data_create_from_pattern(pattern->code, NULL));
    struct buffer bytes = {0};
    text_to_bytes(&bytes, text);

    int status = pcre2_match(pattern->code, (PCRE2_SPTR)buffer_string(&bytes), bytes.length, 0, 0,
                             data, context);
    if (status > 0)
        take_groups(match, text, data);
    buffer_free(&bytes);
    pcre2_match_data_free(data);
    pcre2_match_context_free(context);
    if (status > 0)
        return SCRIPT_MATCHED;
    return status == PCRE2_ERROR_NOMATCH ? SCRIPT_MISSED : SCRIPT_TOO_COSTLY;
}

/* Steps over a reference, an escaped dollar sign or a byte. Returns the reference's group or -1. */
static int template_next(const char **cursor)
{
    const char *token = (*cursor)++;
    if (token[0] != '$' || (token[1] != '$' && !isdigit((unsigned char)token[1])))
        return -1;
    (*cursor)++;
    return token[1] == '$' ? -1 : token[1] - '0';
}

bool script_template_check(const char *template, const struct script_pattern *pattern,
                           struct error *error)
{
    int group_count = pattern ? (int)pattern->group_count : 0;
    while (template && *template) {
        int group = template_next(&template);
        if (group > group_count)
            return error_set(error, "invalid_configuration",
                             "$%d is not a group of the rule's pattern; write $$ for a dollar sign",
                             group);
    }
    return true;
}

static void append_group(struct buffer *output, const struct script_group *group, bool in_json)
{
    if (!group->length)
        return;
    if (!in_json) {
        buffer_append(output, group->start, group->length);
        return;
    }
    struct buffer text = {0}, quoted = {0};
    buffer_append(&text, group->start, group->length);
    json_write_string(&quoted, buffer_string(&text));
    buffer_append(output, quoted.data + 1, quoted.length - 2);
    buffer_free(&text);
    buffer_free(&quoted);
}

void script_template_fill(struct buffer *output, const char *template,
                          const struct script_match *match, bool in_json)
{
    while (*template) {
        char byte = *template;
        int group = template_next(&template);
        if (group < 0)
            buffer_append_byte(output, byte);
        else
            append_group(output, &match->groups[group], in_json);
    }
}
