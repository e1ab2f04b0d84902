#include "reader.h"

#include <string.h>

#include "check.h"
#include "portrait.h"

#define TELL_CHECKS(hook, ...)                                                                     \
    for (const struct check *const *check = sim.scenario->checks; *check; check++)                 \
    (*check)->hook ? (*check)->hook(__VA_ARGS__) : (void)0

const struct state *reader_state(void)
{
    return &store_root()->state;
}

void reader_end(void)
{
    TELL_CHECKS(end, );
}

void reader_take_verdict(struct delivery *delivery, const struct verdict *verdict)
{
    struct request *request = delivery->request;
    JSON_EACH (notice, verdict->notices) {
        if (sim_is(notice, "code", "already_answered"))
            sim_count("answer lost to an earlier one");
    }
    if (!signal_is_internal(request->signal))
        TELL_CHECKS(verdict, request, verdict);
    else if (verdict->kind == VERDICT_REPEAT)
        sim_count("signal repeated");
    request->was_accepted |= verdict->kind == VERDICT_ACCEPTED;
    delivery->is_judged = true;
    if (verdict->kind == VERDICT_REFUSED)
        delivery->refusal = sim_format("%s", verdict->refusal.message);
}

void reader_take_attempt(const struct attempt *attempt)
{
    TELL_CHECKS(attempt, attempt);
}

void reader_take_tool_end(const struct attempt *attempt, const char *result)
{
    TELL_CHECKS(tool_end, attempt, result);
}

static void take_record(const struct store *store, const struct entry *entry)
{
    const struct delivery *next = store_next_signal(store);
    struct record record = {store,
                            json_get_string(entry->json, "type"),
                            json_get(entry->json, "payload"),
                            entry->position.offset,
                            json_get_string(entry->json, "createdAt"),
                            next ? next->request : NULL};
    sim_count(record.type);
    TELL_CHECKS(record, &record);
}

void reader_take(struct store *store, const struct stored *stored)
{
    const struct entry *entry = &stored->entry;
    if (entry->kind == ENTRY_RECORD)
        take_record(store, entry);
    SIM_CHECK(CHECK_FOLD, state_apply(&store->state, entry), "This entry does not fold.");
    buffer_truncate(&store->portrait, 0);
    if (entry->kind != ENTRY_VERDICT)
        return;
    struct verdict verdict;
    SIM_CHECK(CHECK_SIGNALS,
              stored->delivery && verdict_read(&verdict, entry->json, stored->delivery->ticket),
              "This verdict is not for the next signal in the stream.");
    reader_take_verdict(stored->delivery, &verdict);
    verdict_free(&verdict);
}

void reader_check_portrait(struct store *store, const struct buffer *portrait, const char *source)
{
    if (store->portrait.length == 0)
        portrait_write(&store->portrait, &store->state);
    SIM_CHECK(CHECK_FOLD, strcmp(portrait->data, store->portrait.data) == 0,
              "%s is:\n%s\n\nThe fold of the whole log of %s is:\n%s", source, portrait->data,
              store->id, store->portrait.data);
}

void reader_check_loaded(struct store *store, const struct state *loaded)
{
    struct buffer portrait = {0};
    portrait_write(&portrait, loaded);
    reader_check_portrait(store, &portrait, "The journal with its unsettled events");
    buffer_free(&portrait);
}

void reader_check_rest(void)
{
    LIST_EACH (struct store, store, store_list()) {
        const struct state *state = &store->state;
        SIM_CHECK(CHECK_SIGNALS, !store_next_signal(store), "%s never judges a signal.", store->id);
        SIM_CHECK(CHECK_REST,
                  !state->awake && !state_has_running_attempt(state) && !state->family.outbox.count,
                  "%s has work, and no node will come for it.", store->id);
        if (store->checked_count == store->log.count)
            continue;
        store->checked_count = store->log.count;
        struct state loaded = {0};
        store_load(store, &loaded);
        reader_check_loaded(store, &loaded);
        state_free(&loaded);
    }
    TELL_CHECKS(rest, );
}
