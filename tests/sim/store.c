#include "store.h"

#include <inttypes.h>

#include "check.h"
#include "reader.h"

enum {
    SIGNALS_PER_REPLY = 3 /* fewer than in Redis, so that some have to wait for the next reply */
};

static struct list stores;
static struct table store_by_id;

struct store *store_open(const char *thread_id)
{
    struct store *store = table_get(&store_by_id, thread_id);
    if (!store) {
        store = sim_allocate(sizeof *store);
        store->id = sim_format("%s", thread_id);
        list_append(&stores, store);
        table_put(&store_by_id, thread_id, store);
    }
    return store;
}

struct store *store_root(void)
{
    return store_open(SIM_THREAD_ID);
}

const struct list *store_list(void)
{
    return &stores;
}

void store_end(void)
{
    LIST_EACH (struct store, store, &stores) {
        list_free(&store->log);
        list_free(&store->signals);
        state_free(&store->state);
        buffer_free(&store->portrait);
    }
    list_free(&stores);
    table_free(&store_by_id);
}

struct delivery *store_next_signal(const struct store *store)
{
    return list_at(&store->signals, store->verdict_count);
}

bool store_is_held_by(const struct store *store, const char *token)
{
    return text_equal(store->lease, token);
}

static bool is_due(const struct store *store)
{
    return store->due_ms && store->due_ms <= sim.now_ms;
}

struct store *store_pick_due(void)
{
    size_t first = sim_below(stores.count);
    for (size_t index = 0; index < stores.count; index++) {
        struct store *store = stores.items[(first + index) % stores.count];
        if (is_due(store))
            return store;
    }
    return NULL;
}

bool store_any_is_due_ever(void)
{
    LIST_EACH (const struct store, store, &stores) {
        if (store->due_ms)
            return true;
    }
    return false;
}

static void extend_lease(struct store *store, struct list *signals)
{
    store->due_ms = sim.now_ms + STORE_LEASE_MS;
    for (size_t index = store->deleted_count;
         index < store->signals.count && signals->count < SIGNALS_PER_REPLY; index++)
        list_append(signals, store->signals.items[index]);
}

void store_load(const struct store *store, struct state *state)
{
    LIST_EACH (const struct stored, stored, &store->log) {
        const struct entry *entry = &stored->entry;
        if (entry->kind == ENTRY_RECORD || entry->position.offset >= store->settled_offset)
            SIM_CHECK(CHECK_FOLD, state_apply(state, entry), "The journal does not fold at %.*s",
                      (int)entry->length, entry->bytes);
    }
}

bool store_claim(struct store *store, const char *token, struct state *state,
                 struct position *position, struct list *signals)
{
    if (store->lease && !is_due(store))
        return false;
    if (store->lease)
        sim_count("lease taken over");
    store->lease = token;
    extend_lease(store, signals);
    store_load(store, state);
    reader_check_loaded(store, state);
    *position = store->position;
    return true;
}

static void append_entry(struct store *store, const char **cursor)
{
    struct stored *stored = sim_allocate(sizeof *stored);
    struct entry *entry = &stored->entry;
    const char *line = *cursor;
    SIM_CHECK(CHECK_FOLD, entry_parse(entry, cursor), "Cannot read %s", line);
    sim_keep(entry->json);
    sim_trace("    %.*s", (int)(*cursor - line - 1), line);

    struct position next = {store->position.offset, store->position.index + 1};
    if (entry->kind == ENTRY_RECORD)
        next = (struct position){store->position.offset + 1, 0};
    SIM_CHECK(CHECK_FOLD, position_compare(entry->position, next) == 0, "The log has a gap.");
    store->position = next;
    stored->delivery = entry->kind == ENTRY_VERDICT ? store_next_signal(store) : NULL;
    list_append(&store->log, stored);
    reader_take(store, stored);
    store->verdict_count += entry->kind == ENTRY_VERDICT;
}

static void append(struct store *store, const struct store_commit *commit)
{
    store->batch_token = commit->token;
    store->batch_number = commit->number;
    store->settled_offset = commit->settled_offset;
    for (const char *cursor = sim_format("%s", commit->lines.data); *cursor;)
        append_entry(store, &cursor);
    store->deleted_count += commit->judged_count;
    SIM_CHECK(CHECK_SIGNALS, store->deleted_count == store->verdict_count,
              "%zu signals were deleted for %zu verdicts.", store->deleted_count,
              store->verdict_count);
    reader_check_portrait(store, &commit->portrait, "The holder's state");
}

enum store_status store_commit(struct store *store, const struct store_commit *commit,
                               struct list *signals)
{
    bool repeated =
        text_equal(store->batch_token, commit->token) && store->batch_number == commit->number;
    if (repeated)
        sim_count("batch repeated");
    if (!store_is_held_by(store, commit->token)) {
        if (!repeated)
            sim_count("batch fenced");
        return repeated ? STORE_RELEASED : STORE_FENCED;
    }
    SIM_CHECK(CHECK_FOLD, repeated || position_compare(store->position, commit->from) == 0,
              "The lease's holder writes from %" PRId64 "-%" PRId64 ", which is not the log's end.",
              commit->from.offset, commit->from.index);
    if (!repeated && commit->lines.length)
        append(store, commit);

    if (commit->action == STORE_APPEND)
        return STORE_KEPT;
    if (commit->action == STORE_RENEW || store->deleted_count < store->signals.count) {
        extend_lease(store, signals);
        return STORE_KEPT;
    }
    store->due_ms = commit->wait_ms < 0 ? 0 : sim.now_ms + commit->wait_ms;
    store->lease = NULL;
    return STORE_RELEASED;
}
