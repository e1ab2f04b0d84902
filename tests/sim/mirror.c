#include "mirror.h"

#include "check.h"

struct mirror {
    const struct store *store;
    mirror_listener *listener; /* NULL once it is closed */
    void *context;
    size_t speed_percent;
    bool is_ready;
    size_t read_count;
    struct state state;
};

static struct list mirrors;

struct mirror *mirror_open(const struct store *store, mirror_listener *listener, void *context)
{
    struct mirror *mirror = sim_allocate(sizeof *mirror);
    *mirror = (struct mirror){store, listener, context, .speed_percent = sim_chance(25) ? 5 : 100};
    list_append(&mirrors, mirror);
    return mirror;
}

void mirror_close(struct mirror *mirror)
{
    list_remove(&mirrors, mirror);
    state_free(&mirror->state);
    mirror->listener = NULL;
    if (mirrors.count == 0)
        list_free(&mirrors);
}

static bool is_behind(const struct mirror *mirror)
{
    return mirror->listener && (!mirror->is_ready || mirror->read_count < mirror->store->log.count);
}

static void read_next(struct mirror *mirror)
{
    const struct stored *stored = NULL;
    if (mirror->is_ready) {
        stored = mirror->store->log.items[mirror->read_count++];
        SIM_CHECK(CHECK_FOLD, state_apply(&mirror->state, &stored->entry),
                  "A reader cannot fold %.*s", (int)stored->entry.length, stored->entry.bytes);
    } else {
        store_load(mirror->store, &mirror->state);
        mirror->read_count = mirror->store->log.count;
        mirror->is_ready = true;
    }
    mirror->listener(mirror->context, &mirror->state, stored);
}

const struct state *mirror_catch_up(struct mirror *mirror)
{
    while (is_behind(mirror))
        read_next(mirror);
    return &mirror->state;
}

bool mirror_advance(void)
{
    size_t first = sim_below(mirrors.count);
    for (size_t index = 0; index < mirrors.count; index++) {
        struct mirror *mirror = mirrors.items[(first + index) % mirrors.count];
        if (!is_behind(mirror) || !(sim.calm || sim_chance(mirror->speed_percent)))
            continue;
        for (size_t count = 1 + sim_below(16); count > 0 && is_behind(mirror); count--)
            read_next(mirror);
        return true;
    }
    return false;
}
