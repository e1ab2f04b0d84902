#include "store.h"

#include <inttypes.h>

#include "check.h"
#include "reader.h"

enum {
    SIGNALS_PER_REPLY = 3 /* fewer than in Redis, so that some have to wait for the next reply */
};

static struct store {
    struct list log;     /* struct entry */
    struct list signals; /* struct delivery, of the thread's whole life */
    size_t deleted_count;
    size_t verdict_count;
    struct position position;
    int64_t settled_offset;
    const char *lease;
    int64_t due_ms; /* the end of the lease while there is one; 0 is never */
    const char *batch_token;
    int64_t batch_number;
} store;

void store_end(void)
{
    list_free(&store.log);
    list_free(&store.signals);
    store = (struct store){0};
}

void store_add_signal(struct delivery *delivery)
{
    list_append(&store.signals, delivery);
}

struct delivery *store_next_signal(void)
{
    return list_at(&store.signals, store.verdict_count);
}

bool store_is_held_by(const char *token)
{
    return text_equal(store.lease, token);
}

bool store_is_due(void)
{
    return store.due_ms && store.due_ms <= sim.now_ms;
}

bool store_is_due_ever(void)
{
    return store.due_ms != 0;
}

static void extend_lease(struct list *signals)
{
    store.due_ms = sim.now_ms + STORE_LEASE_MS;
    for (size_t index = store.deleted_count;
         index < store.signals.count && signals->count < SIGNALS_PER_REPLY; index++)
        list_append(signals, store.signals.items[index]);
}

void store_load(struct state *state)
{
    LIST_EACH (const struct entry, entry, &store.log) {
        if (entry->kind == ENTRY_RECORD || entry->position.offset >= store.settled_offset)
            SIM_CHECK(CHECK_FOLD, state_apply(state, entry), "The journal does not fold at %.*s",
                      (int)entry->length, entry->bytes);
    }
    reader_check_state(state, "The journal with its unsettled events");
}

bool store_claim(const char *token, struct state *state, struct position *position,
                 struct list *signals)
{
    if (store.lease && !store_is_due())
        return false;
    if (store.lease)
        sim_count("lease taken over");
    store.lease = token;
    extend_lease(signals);
    store_load(state);
    *position = store.position;
    return true;
}

static void append_entry(const char **cursor)
{
    struct entry *entry = sim_allocate(sizeof *entry);
    const char *line = *cursor;
    SIM_CHECK(CHECK_FOLD, entry_parse(entry, cursor), "Cannot read %s", line);
    sim_keep(entry->json);
    sim_trace("    %.*s", (int)(*cursor - line - 1), line);

    struct position next = {store.position.offset, store.position.index + 1};
    if (entry->kind == ENTRY_RECORD)
        next = (struct position){store.position.offset + 1, 0};
    SIM_CHECK(CHECK_FOLD, position_compare(entry->position, next) == 0, "The log has a gap.");
    store.position = next;
    list_append(&store.log, entry);
    reader_take(entry);
    store.verdict_count += entry->kind == ENTRY_VERDICT;
}

static void append(const struct store_commit *commit)
{
    store.batch_token = commit->token;
    store.batch_number = commit->number;
    store.settled_offset = commit->settled_offset;
    for (const char *cursor = sim_format("%s", commit->lines.data); *cursor;)
        append_entry(&cursor);
    store.deleted_count += commit->judged_count;
    SIM_CHECK(CHECK_SIGNALS, store.deleted_count == store.verdict_count,
              "%zu signals were deleted for %zu verdicts.", store.deleted_count,
              store.verdict_count);
    reader_check_portrait(&commit->portrait, "The holder's state");
}

enum store_status store_commit(const struct store_commit *commit, struct list *signals)
{
    bool repeated =
        text_equal(store.batch_token, commit->token) && store.batch_number == commit->number;
    if (repeated)
        sim_count("batch repeated");
    if (!store_is_held_by(commit->token)) {
        if (!repeated)
            sim_count("batch fenced");
        return repeated ? STORE_RELEASED : STORE_FENCED;
    }
    SIM_CHECK(CHECK_FOLD, repeated || position_compare(store.position, commit->from) == 0,
              "The lease's holder writes from %" PRId64 "-%" PRId64 ", which is not the log's end.",
              commit->from.offset, commit->from.index);
    if (!repeated && commit->lines.length)
        append(commit);

    if (commit->action == STORE_APPEND)
        return STORE_KEPT;
    if (commit->action == STORE_RENEW || store.deleted_count < store.signals.count) {
        extend_lease(signals);
        return STORE_KEPT;
    }
    store.due_ms = commit->wait_ms < 0 ? 0 : sim.now_ms + commit->wait_ms;
    store.lease = NULL;
    return STORE_RELEASED;
}
