/* Looks for known wording in what a provider says, which is often all that tells one refusal from
 * another. Case does not count, and `*` in a phrase stands for any text. */
#pragma once

#include <stdbool.h>

bool phrases_match(const char *text, const char *phrase);

/* `phrases` ends in NULL. */
bool phrases_match_any(const char *text, const char *const *phrases);
