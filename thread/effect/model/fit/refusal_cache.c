#include "effect/model/fit/refusal_cache.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/memory.h"

enum {
    ENTRIES_MAX = 1024
};

static void free_entry(void *entry)
{
    free(((struct cached_refusal *)entry)->cause);
    free(entry);
}

const struct cached_refusal *refusal_cache_find(const struct refusal_cache *cache, uint64_t digest)
{
    struct buffer key = {0};
    buffer_append_hexadecimal(&key, digest);
    const struct cached_refusal *entry = table_get(&cache->entries, key.data);
    buffer_free(&key);
    return entry;
}

void refusal_cache_add(struct refusal_cache *cache, uint64_t digest, struct workarounds workarounds,
                       const char *cause)
{
    if (cache->entries.count == ENTRIES_MAX)
        refusal_cache_free(cache);
    struct buffer key = {0};
    buffer_append_hexadecimal(&key, digest);
    struct cached_refusal *entry = table_get(&cache->entries, key.data);
    if (!entry) {
        entry = memory_allocate(sizeof *entry);
        table_put(&cache->entries, key.data, entry);
    }
    entry->workarounds = workarounds;
    memory_replace_string(&entry->cause, cause);
    buffer_free(&key);
}

void refusal_cache_free(struct refusal_cache *cache)
{
    table_free_all(&cache->entries, free_entry);
}
