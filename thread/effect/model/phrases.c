#include "effect/model/phrases.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/memory.h"

bool phrases_match(const char *text, const char *phrase)
{
    char *pattern = memory_format("*%s*", phrase);
    bool matches = fnmatch(pattern, text, FNM_CASEFOLD) == 0;
    free(pattern);
    return matches;
}

bool phrases_match_any(const char *text, const char *const *phrases)
{
    while (*phrases && !phrases_match(text, *phrases))
        phrases++;
    return *phrases != NULL;
}
