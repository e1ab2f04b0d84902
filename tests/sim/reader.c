#include "reader.h"

#include <string.h>

#include "check.h"
#include "client.h"
#include "portrait.h"
#include "store.h"

static const struct check *const checks[] = {&check_signals, &check_messages, &check_answers,
                                             &check_calls,   &check_attempts, &check_tasks};

static struct state state;
static struct buffer own_portrait; /* empty while it is out of date */

const struct state *reader_state(void)
{
    return &state;
}

void reader_end(void)
{
    for (size_t index = 0; index < COUNT_OF(checks); index++)
        checks[index]->end();
    state_free(&state);
    buffer_free(&own_portrait);
}

void reader_take_verdict(struct request *request, const struct verdict *verdict)
{
    for (size_t index = 0; index < COUNT_OF(checks); index++) {
        if (checks[index]->verdict)
            checks[index]->verdict(request, verdict);
    }
    request->was_accepted |= verdict->kind == VERDICT_ACCEPTED;
}

static void take_record(const struct entry *entry)
{
    const struct delivery *next = store_next_signal();
    struct record record = {json_get_string(entry->json, "type"), json_get(entry->json, "payload"),
                            entry->position.offset, json_get_string(entry->json, "createdAt"),
                            next ? next->request : NULL};
    sim_count(record.type);
    for (size_t index = 0; index < COUNT_OF(checks); index++)
        checks[index]->record(&record);
}

static void take_stored_verdict(const struct entry *entry)
{
    const struct delivery *delivery = store_next_signal();
    struct verdict verdict;
    SIM_CHECK(CHECK_SIGNALS, delivery && verdict_read(&verdict, entry->json, delivery->ticket),
              "This verdict is not for the next signal in the stream.");
    reader_take_verdict(delivery->request, &verdict);
    client_take_verdict(delivery, &verdict);
    verdict_free(&verdict);
}

void reader_take(const struct entry *entry)
{
    if (entry->kind == ENTRY_RECORD)
        take_record(entry);
    SIM_CHECK(CHECK_FOLD, state_apply(&state, entry), "This entry does not fold.");
    buffer_truncate(&own_portrait, 0);
    client_follow(entry);
    if (entry->kind == ENTRY_VERDICT)
        take_stored_verdict(entry);
}

void reader_check_portrait(const struct buffer *portrait, const char *source)
{
    if (own_portrait.length == 0)
        portrait_write(&own_portrait, &state);
    SIM_CHECK(CHECK_FOLD, strcmp(portrait->data, own_portrait.data) == 0,
              "%s is:\n%s\n\nThe fold of the whole log is:\n%s", source, portrait->data,
              own_portrait.data);
}

void reader_check_state(const struct state *other, const char *source)
{
    struct buffer portrait = {0};
    portrait_write(&portrait, other);
    reader_check_portrait(&portrait, source);
    buffer_free(&portrait);
}

void reader_check_rest(void)
{
    SIM_CHECK(CHECK_SIGNALS, !store_next_signal(), "A stored signal was never judged.");
    SIM_CHECK(CHECK_REST, !state.awake && !state_has_running_attempt(&state),
              "The thread has work, and no node will come for it.");
    for (size_t index = 0; index < COUNT_OF(checks); index++) {
        if (checks[index]->rest)
            checks[index]->rest();
    }
    struct state loaded = {0};
    store_load(&loaded);
    state_free(&loaded);
}
