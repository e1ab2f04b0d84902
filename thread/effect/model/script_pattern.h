/* The script model's regular expressions, and the templates that their groups fill. All strings
 * are text (base/text.h). */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    SCRIPT_GROUPS_MAX = 10 /* $0 to $9 */
};

struct script_pattern;

/* Points into the text that was matched. A group that took no part is empty. */
struct script_match {
    struct script_group {
        const char *start;
        size_t length;
    } groups[SCRIPT_GROUPS_MAX];
};

enum script_verdict {
    SCRIPT_MISSED,
    SCRIPT_MATCHED,
    SCRIPT_TOO_COSTLY, /* the search was given up, so that it does not hold up the loop */
};

/* Returns NULL with the code `invalid_configuration` and the cause. */
struct script_pattern *script_pattern_compile(const char *expression, struct error *error);
void script_pattern_free(struct script_pattern *pattern);

/* A NULL pattern matches all of any text. */
enum script_verdict script_pattern_match(const struct script_pattern *pattern, const char *text,
                                         struct script_match *match);

/* Fails with the code `invalid_configuration` if `template` names a group that `pattern` lacks.
 * Either may be NULL. */
bool script_template_check(const char *template, const struct script_pattern *pattern,
                           struct error *error);

/* Appends `template` with the groups in place, escaped for a JSON string if `in_json`. */
void script_template_fill(struct buffer *output, const char *template,
                          const struct script_match *match, bool in_json);
