/* What one model has refused on this node, so that later requests need not be refused first. It
 * only saves requests: all of it can be found out again. A zeroed struct knows nothing. */
#pragma once

#include "base/table.h"
#include "model/fit/concessions.h"

struct lesson {
    struct concessions concessions;
    char *cause; /* may be NULL */
};

struct lessons {
    unsigned concessions;  /* for every request */
    struct table subjects; /* struct lesson, by the digest of an attachment or a list of tools */
};

/* Returns NULL, or a lesson that is valid until the next is added. */
const struct lesson *lessons_find(const struct lessons *lessons, uint64_t subject);

/* Copies `cause`. Their number is bounded, so it may forget the others. */
void lessons_add(struct lessons *lessons, uint64_t subject, struct concessions concessions,
                 const char *cause);

void lessons_free(struct lessons *lessons);
