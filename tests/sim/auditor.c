#include "auditor.h"

#include <inttypes.h>
#include <string.h>

#include "fleet.h"
#include "follower.h"
#include "log/journal.h"
#include "node/internal.h"
#include "sim.h"

enum {
    RESUMERS_MAX = 3
};

struct audit {
    const struct ledger *ledger;
    struct process *process;
    struct journal_read *read;
    int64_t after_offset;
    int64_t stored_offset; /* when it began */
    bool must_succeed;
};

struct resumer {
    struct follower *follower;
    struct thread_place place;
    size_t message_count; /* that it wants */
};

static struct list audits;
static struct list resumers;
static struct thread_place latest; /* of which only the epoch is used */

static void compare(const struct audit *audit, const struct list *records, int64_t last_offset)
{
    size_t count = 0;
    SIM_CHECK(SIM_READABLE, last_offset >= audit->stored_offset, "The journal ends too soon.");
    LIST_EACH (const struct stored, stored, &audit->ledger->log) {
        const struct entry *entry = &stored->entry;
        int64_t offset = entry->position.offset;
        if (entry->kind != ENTRY_RECORD || offset <= audit->after_offset || offset > last_offset)
            continue;
        const char *record = list_at(records, count++);
        SIM_CHECK(SIM_READABLE,
                  record && strlen(record) == entry->length &&
                      memcmp(record, entry->bytes, entry->length) == 0,
                  "Record %" PRId64 " of %s reads as %s", offset, audit->ledger->id, record);
    }
    SIM_CHECK(SIM_READABLE, count == records->count, "The journal has records too many.");
    sim_count(audit->ledger->is_archived ? "journal read from the archive" : "journal read");
}

static void on_records(void *context, const struct list *records, const struct thread_place *end,
                       const struct error *error)
{
    struct audit *audit = context;
    list_remove(&audits, audit);
    if (error)
        SIM_CHECK(SIM_READABLE,
                  !audit->must_succeed && text_equal(error->code, "store_unavailable"), "%s: %s",
                  audit->ledger->id, error->message);
    else
        compare(audit, records, end->position.offset);
}

static void read_journal(const struct ledger *ledger, int64_t after_offset)
{
    struct audit *audit = sim_allocate(sizeof *audit);
    *audit = (struct audit){ledger,       fleet_pick(),         NULL,
                            after_offset, ledger->state.offset, .must_succeed = sim.calm};
    struct node *node = fleet_node(audit->process, ledger->id);
    struct journal_range range = {after_offset, INT64_MAX, .bytes_max = SIZE_MAX};
    audit->read = node ? journal_read(node->store, ledger->id, range, on_records, audit) : NULL;
    SIM_CHECK(SIM_READABLE, audit->read || !sim.calm, "A node cannot be asked.");
    if (audit->read)
        list_append(&audits, audit);
}

bool auditor_read_journal(void)
{
    const struct ledger *ledger = sim_pick(ledger_list());
    if (!ledger || !ledger->state.offset)
        return false;
    read_journal(ledger, (int64_t)sim_below((size_t)ledger->state.offset));
    return true;
}

static void on_arrived(void *context, const struct thread_reading *reading,
                       const struct state *whole, const struct signal *signal,
                       const struct verdict *verdict)
{
    (void)context, (void)whole, (void)signal, (void)verdict;
    if (reading->place->position.offset)
        latest = *reading->place;
}

static void on_entry(void *context, const struct thread_reading *reading, const struct entry *entry)
{
    (void)entry;
    on_arrived(context, reading, NULL, NULL, NULL);
}

static bool has_enough(void *context, const struct state *state, struct view_cache *cache)
{
    (void)cache;
    return state->transcript.messages.count >= ((const struct resumer *)context)->message_count;
}

static bool wants_everything(void *context, const struct state *state, struct view_cache *cache)
{
    (void)context, (void)state, (void)cache;
    return false;
}

static void on_calm_failure(void *context)
{
    sim_fail(SIM_READABLE, "%s cannot be loaded.", ((const struct ledger *)context)->id);
}

bool auditor_resume(void)
{
    struct ledger *ledger = ledger_root();
    const struct stored *stored = sim_pick(&ledger->log);
    struct resumer *resumer = sim_allocate(sizeof *resumer);
    bool resumes = latest.epoch[0] && stored && stored->entry.position.offset;
    resumer->place = latest;
    resumer->message_count = sim_chance(50) ? 0 : sim_below(8);
    if (resumes) {
        resumer->place.position = stored->entry.position;
        resumer->place.digest = stored->digest;
        sim_trace("a reader resumes at %" PRId64 "-%" PRId64, stored->entry.position.offset,
                  stored->entry.position.index);
    }
    if (resumers.count == RESUMERS_MAX)
        follower_leave(((struct resumer *)list_remove_at(&resumers, 0))->follower);
    resumer->follower = follower_start(
        (struct follower_order){ledger, NULL, resumes ? &resumer->place : NULL},
        (struct follower_listener){on_arrived, on_entry, NULL, resumer, .has_enough = has_enough});
    list_append(&resumers, resumer);
    return true;
}

void auditor_read_everything(void)
{
    LIST_EACH (struct ledger, ledger, ledger_list()) {
        read_journal(ledger, 0);
        follower_start((struct follower_order){.ledger = ledger},
                       (struct follower_listener){NULL, NULL, on_calm_failure, ledger,
                                                  .has_enough = wants_everything});
    }
}

bool auditor_is_idle(void)
{
    return audits.count == 0;
}

void auditor_leave_node(const struct process *process)
{
    for (size_t index = audits.count; index-- > 0;) {
        if (((const struct audit *)audits.items[index])->process == process)
            journal_forget(((struct audit *)list_remove_at(&audits, index))->read);
    }
}

void auditor_end(void)
{
    LIST_EACH (const struct resumer, resumer, &resumers)
        follower_leave(resumer->follower);
    list_free(&resumers);
    latest = (struct thread_place){0};
}
