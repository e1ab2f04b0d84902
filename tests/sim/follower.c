#include "follower.h"

#include <inttypes.h>
#include <string.h>

#include "check.h"
#include "fleet.h"
#include "verdicts.h"

#define CHECK_FOLLOWING "a follower gets exactly the entries after its place"

struct follower {
    struct follower_order order;
    struct follower_listener listener;
    struct process *process;
    struct node *node;
    struct thread_request *request; /* NULL until it reaches its node, and once it has ended */
    bool has_arrived;
    bool was_bypassed;  /* since its last entry */
    size_t first_count; /* of the entries that were stored when it reached its node */
    size_t entry_count; /* in `whole` */
    struct state whole;
};

static struct list followers; /* that have not ended */

static void end(struct follower *follower)
{
    if (follower->request)
        thread_request_leave(follower->request);
    follower->request = NULL;
    state_free(&follower->whole);
    list_remove(&followers, follower);
}

void follower_leave(struct follower *follower)
{
    if (follower && follower->request)
        end(follower);
    else if (follower)
        follower->listener = (struct follower_listener){0};
}

static void fail(struct follower *follower, const char *cause)
{
    const struct request *request = follower->order.request;
    sim_trace("%s fails %s: %s", follower->process->name, request ? request->name : "a reader",
              cause);
    if (follower->listener.failed)
        follower->listener.failed(follower->listener.context);
    end(follower);
}

static void on_failure(void *context, const struct error *error)
{
    SIM_CHECK(SIM_READABLE, !text_equal(error->code, "thread_unreadable"), "%s", error->message);
    fail(context, error->message);
}

struct node *follower_node(const struct follower *follower)
{
    return follower->node;
}

void follower_fail_all(const struct process *process)
{
    for (size_t index = followers.count; index-- > 0;) {
        struct follower *follower = list_at(&followers, index);
        if (follower && follower->process == process && follower->request)
            fail(follower, "it has stopped");
    }
}

/* A thread that has no record yet may be deleted, and begin again. */
static void catch_up(struct follower *follower, const struct thread_place *place)
{
    const struct ledger *ledger = follower->order.ledger;
    size_t count =
        place->position.offset ? ledger_count_through(ledger, place->position, place->digest) : 0;
    SIM_CHECK(CHECK_FOLLOWING, count != SIZE_MAX,
              "%s is at %" PRId64 "-%" PRId64 " of a log that was never stored.",
              follower->process->name, place->position.offset, place->position.index);
    ledger_fold(ledger, &follower->whole, follower->entry_count, count);
    follower->entry_count = count;
}

static void check_verdict(const struct follower *follower, const struct signal *signal,
                          const struct verdict *verdict)
{
    const struct ledger *ledger = follower->order.ledger;
    const struct stored *last = list_at(&ledger->log, follower->entry_count - 1);
    struct request *request = follower->order.request;
    /* Only a signal that is stored is given a date. */
    if (signal->received_ms && (!last || (last->delivery && last->delivery->request == request)))
        return;
    sim_trace("%s judges %s unstored: %s %s", follower->process->name, request->name,
              verdict_name(verdict->kind), verdict->refusal.code);
    verdicts_check_unstored(&follower->whole, signal, verdict);
    if (follower->entry_count == ledger->log.count)
        ledger_take_verdict(request, verdict);
}

static void check_start(const struct follower *follower, const struct thread_reading *reading)
{
    const struct thread_place *resume = follower->order.resume;
    if (reading->resumed) {
        SIM_CHECK(CHECK_FOLLOWING, resume && thread_place_equal(resume, reading->place),
                  "It resumes at another place.");
        sim_count(reading->state->history.base_offset ? "resumed after a checkpoint" : "resumed");
        return;
    }
    SIM_CHECK(CHECK_FOLLOWING, !resume || follower->order.ledger->has_lost_events,
              "It does not resume, though all is kept.");
    SIM_CHECK(CHECK_FOLLOWING, follower->entry_count >= follower->first_count,
              "It lacks what was stored before it began.");
}

static void on_arrived(void *context, const struct thread_reading *reading,
                       const struct signal *signal, const struct verdict *verdict)
{
    struct follower *follower = context;
    const struct follower_listener *listener = &follower->listener;
    follower->has_arrived = true;
    catch_up(follower, reading->place);
    check_start(follower, reading);
    portrait_check(portrait_take(reading->state), &follower->whole, "reader");
    if (verdict)
        check_verdict(follower, signal, verdict);
    if (listener->arrived)
        listener->arrived(listener->context, reading, &follower->whole, signal, verdict);
    else
        end(follower);
}

/* A reader is not told the cursors of the deltas that come past its mirror. */
static size_t count_untold(const struct follower *follower)
{
    const struct stored *next = list_at(&follower->order.ledger->log, follower->entry_count);
    return follower->was_bypassed && next && next->entry.kind == ENTRY_CURSOR;
}

static const struct stored *check_entry(struct follower *follower, const struct thread_place *place,
                                        const char *json, size_t length)
{
    size_t count_before = follower->entry_count, untold_count = count_untold(follower);
    catch_up(follower, place);
    const struct stored *stored = list_at(&follower->order.ledger->log, follower->entry_count - 1);
    SIM_CHECK(CHECK_FOLLOWING,
              !stored || ((follower->entry_count == count_before + 1 ||
                           follower->entry_count == count_before + untold_count + 1 ||
                           (!count_before && place->position.offset == 1)) &&
                          length == stored->entry.length &&
                          memcmp(json, stored->entry.bytes, length) == 0),
              "After %zu entries, %s gives %.*s", count_before, follower->process->name,
              (int)length, json);
    if (follower->entry_count == count_before + 2)
        sim_count("cursor past the mirror");
    return stored;
}

static void on_entry(void *context, const struct thread_reading *reading, const struct entry *entry)
{
    struct follower *follower = context;
    check_entry(follower, reading->place, entry->bytes, entry->length);
    if (follower->was_bypassed ||
        (entry->kind == ENTRY_RECORD && (!reading->state->awake || sim_chance(10))))
        portrait_check(portrait_take(reading->state), &follower->whole, "reader");
    follower->was_bypassed = false;
    follower->listener.entry(follower->listener.context, reading, entry);
}

static void on_delta(void *context, const struct bare_delta *delta)
{
    struct follower *follower = context;
    const struct stored *stored =
        check_entry(follower, delta->place, delta->json, delta->json_length);
    const char *text = stored ? stored->entry.event.text : NULL;
    SIM_CHECK(CHECK_FOLLOWING,
              !text || (strlen(text) == delta->text_length &&
                        memcmp(text, delta->text, delta->text_length) == 0),
              "The text of %.*s is given as %.*s", (int)delta->json_length, delta->json,
              (int)delta->text_length, delta->text);
    follower->was_bypassed = true;
    sim_count("delta past the mirror");
    if (stored)
        follower->listener.delta(follower->listener.context, &follower->whole, &stored->entry);
}

static bool find_sink(void *context, const struct event *like, struct delta_sink *sink)
{
    const struct follower_listener *listener = &((const struct follower *)context)->listener;
    (void)like;
    *sink = (struct delta_sink){on_delta, context};
    return listener->takes_deltas && listener->takes_deltas(listener->context);
}

static bool has_enough(void *context, const struct state *state, struct view_cache *cache)
{
    const struct follower_listener *listener = &((const struct follower *)context)->listener;
    return !listener->has_enough || listener->has_enough(listener->context, state, cache);
}

static void on_reached(void *context)
{
    struct follower *follower = context;
    const struct follower_order *order = &follower->order;
    struct node *node = follower->node = fleet_node(follower->process, order->ledger->id);
    if (!node) {
        fail(follower, "it is not ready");
        return;
    }
    struct signal *signal = order->request ? requests_copy_signal(order->request) : NULL;
    follower->first_count = order->ledger->state.offset ? order->ledger->log.count : 0;
    follower->request =
        thread_request_start(node, order->ledger->id, signal, order->resume, NULL,
                             (struct thread_request_listener){
                                 on_arrived, on_entry, on_failure, follower,
                                 follower->listener.has_enough ? has_enough : NULL, find_sink});
}

struct follower *follower_start(struct follower_order order, struct follower_listener listener)
{
    struct follower *follower = sim_allocate(sizeof *follower);
    *follower = (struct follower){order, listener, .process = fleet_pick()};
    list_append(&followers, follower);
    loop_after(follower->process, sim_delay_ms(sim.latency_ms), on_reached, follower);
    return follower;
}

bool follower_all_are_current(void)
{
    LIST_EACH (const struct follower, follower, &followers) {
        const struct ledger *ledger = follower->order.ledger;
        if (!follower->has_arrived ||
            (ledger->state.offset &&
             follower->entry_count + count_untold(follower) < ledger->log.count))
            return false;
    }
    return true;
}
