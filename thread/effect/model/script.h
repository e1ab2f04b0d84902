/* A model that follows rules instead of thinking, for demos, tests and front-end work. The first
 * rule that matches the end of the prompt answers, a word at a time. If none does, the call fails
 * with the code `model_error` and is not retried. */
#pragma once

#include "effect/model/model.h"

struct script_tool_call {
    const char *name;
    char *arguments; /* usually JSON; NULL for {} */
};

/* All text (base/text.h), and any of it may be NULL. A rule without a condition always matches.
 * Patterns are PCRE2's and ignore case. In the answer, $1 to $9 stand for the pattern's groups, $0
 * for the whole match and $$ for a dollar sign; in arguments they are escaped for a JSON string. */
struct script_rule_settings {
    const char *message; /* a pattern for the last message, which must be the user's */
    const char *tool;    /* or else the name of a tool in the last batch of results, */
    const char *result;  /* and a pattern for its result */
    const char *reasoning;
    const char *text;
    struct list calls; /* struct script_tool_call */
};

/* `pace_ms` is the time between two words; with 0 the answer comes in one pass of the loop. */
struct model *script_create(int64_t pace_ms);

/* Copies a rule to the end of a model from script_create(). Fails with the code
 * `invalid_configuration` and a message that starts with the setting's name, as in `text: ...`. */
bool script_add_rule(struct model *model, const struct script_rule_settings *settings,
                     struct error *error);
