#include "node/copy/cache.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/system/clock.h"
#include "base/system/timer.h"

enum {
    KEEP_MS = 120000
};

struct item {
    TAILQ_ENTRY(item) link;
    enum cache_user user;
    char *thread_id;
    struct thread_copy *copy;
    int64_t until_ms;
};

struct cache {
    uv_timer_t timer;
    struct table items[CACHE_USER_COUNT]; /* by thread id */
    TAILQ_HEAD(, item) by_age;
    size_t size_bytes;
};

struct cache *cache_create(uv_loop_t *loop)
{
    struct cache *cache = memory_allocate(sizeof *cache);
    timer_open(&cache->timer, loop, cache);
    TAILQ_INIT(&cache->by_age);
    return cache;
}

struct thread_copy *cache_take(struct cache *cache, enum cache_user user, const char *thread_id)
{
    struct item *item = table_get(&cache->items[user], thread_id);
    if (!item)
        return NULL;
    struct thread_copy *copy = item->copy;
    table_remove(&cache->items[user], thread_id);
    TAILQ_REMOVE(&cache->by_age, item, link);
    cache->size_bytes -= copy->folded_bytes;
    free(item->thread_id);
    free(item);
    return copy;
}

static void drop_oldest(struct cache *cache)
{
    const struct item *item = TAILQ_FIRST(&cache->by_age);
    copy_free(cache->timer.loop, cache_take(cache, item->user, item->thread_id));
}

static void on_timer(uv_timer_t *timer)
{
    struct cache *cache = timer->data;
    const struct item *oldest;
    int64_t now_ms = clock_steady_ms();
    while ((oldest = TAILQ_FIRST(&cache->by_age)) &&
           (oldest->until_ms <= now_ms || (int64_t)cache->size_bytes > limits.cache_bytes))
        drop_oldest(cache);
    if (oldest)
        uv_timer_start(timer, on_timer, (uint64_t)(oldest->until_ms - now_ms), 0);
}

void cache_put(struct cache *cache, enum cache_user user, const char *thread_id,
               struct thread_copy *copy)
{
    if (!copy || copy->folded_bytes <= COPY_LARGE_BYTES || copy->state.awake ||
        state_has_running_attempt(&copy->state) ||
        (int64_t)copy->folded_bytes > limits.cache_bytes) {
        copy_free(cache->timer.loop, copy);
        return;
    }
    copy_free(cache->timer.loop, cache_take(cache, user, thread_id));
    struct item *item = memory_allocate(sizeof *item);
    *item = (struct item){.user = user,
                          .thread_id = memory_copy_string(thread_id),
                          .copy = copy,
                          .until_ms = clock_steady_ms() + KEEP_MS};
    table_put(&cache->items[user], thread_id, item);
    TAILQ_INSERT_TAIL(&cache->by_age, item, link);
    cache->size_bytes += copy->folded_bytes;
    on_timer(&cache->timer);
}

void cache_free(struct cache *cache)
{
    while (!TAILQ_EMPTY(&cache->by_age))
        drop_oldest(cache);
    for (int user = 0; user < CACHE_USER_COUNT; user++)
        table_free(&cache->items[user]);
    timer_close(&cache->timer);
}
