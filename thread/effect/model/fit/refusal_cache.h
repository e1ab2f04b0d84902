/* What one model has refused on this node, so that later requests need not be refused first. It
 * only saves requests: all of it can be found out again. A zeroed struct knows nothing. */
#pragma once

#include "base/table.h"
#include "effect/model/fit/workarounds.h"

struct cached_refusal {
    struct workarounds workarounds;
    char *cause; /* may be NULL */
};

struct refusal_cache {
    unsigned workarounds; /* for every request */
    struct table entries; /* struct cached_refusal, by the digest of an attachment or tool list */
};

/* Returns NULL, or an entry that is valid until the next is added. */
const struct cached_refusal *refusal_cache_find(const struct refusal_cache *cache, uint64_t digest);

/* Copies `cause`. A full cache drops its other entries. */
void refusal_cache_add(struct refusal_cache *cache, uint64_t digest, struct workarounds workarounds,
                       const char *cause);

void refusal_cache_free(struct refusal_cache *cache);
