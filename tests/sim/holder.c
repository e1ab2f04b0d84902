#include "holder.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agents.h"
#include "portrait.h"
#include "reader.h"
#include "signal_sender.h"
#include "sim.h"

enum {
    RENEW_INTERVAL_MS = STORE_LEASE_MS / 3,
    SLEEP_MS_MIN = 2000,
};

static int64_t wall_ms(const struct holder *holder)
{
    return sim.now_ms + holder->skew_ms;
}

static void discard(struct holder *holder, struct attempt *attempt)
{
    if (attempt->performer->end)
        attempt->performer->end(attempt);
    list_remove(&holder->attempts, attempt);
}

static void cancel_all(struct holder *holder)
{
    while (holder->attempts.count)
        discard(holder, list_last(&holder->attempts));
}

static bool is_wanted(const struct attempt *attempt)
{
    if (attempt->performer == &fake_task || attempt->performer == &sender)
        return fake_task_of(attempt) != NULL;
    if (!attempt->call_id)
        return !attempt->offset || attempt->state->turn.model.running_offset == attempt->offset;
    const struct call *call = state_find_call(attempt->state, attempt->call_id);
    return call && call->attempts.running_offset == attempt->offset;
}

static void cancel_stale(struct holder *holder)
{
    for (size_t index = holder->attempts.count; index-- > 0;) {
        if (!is_wanted(holder->attempts.items[index]))
            discard(holder, holder->attempts.items[index]);
    }
}

static void take_signals(struct holder *holder)
{
    LIST_EACH (const struct delivery, delivery, &holder->signals) {
        const struct buffer *text = &delivery->request->text;
        sim_trace("%s judges %s", holder->token, delivery->ticket);
        core_signal(holder->core, delivery->ticket, text->data, text->length, wall_ms(holder));
        holder->judged_count++;
    }
    list_free(&holder->signals);
    cancel_stale(holder);
}

struct holder *holder_claim(struct store *store, int64_t skew_ms)
{
    struct holder *holder = memory_allocate(sizeof *holder);
    holder->token = holder->commit.token = sim_name("lease");
    if (!store_claim(store, holder->token, &holder->state, &holder->commit.to, &holder->signals)) {
        free(holder);
        return NULL;
    }
    sim_trace("%s claims %s", holder->token, store->id);
    holder->store = store;
    holder->skew_ms = skew_ms;
    holder->renewed_ms = sim.now_ms;
    holder->core = core_create(&holder->state, holder->commit.to, agents_list(), holder->token,
                               wall_ms(holder));
    if (agents_have_webhook())
        core_enable_announcements(holder->core);
    take_signals(holder);
    return holder;
}

void holder_free(struct holder *holder)
{
    if (!holder)
        return;
    cancel_all(holder);
    list_free(&holder->attempts);
    core_free(holder->core);
    state_free(&holder->state);
    buffer_free(&holder->commit.lines);
    buffer_free(&holder->commit.portrait);
    list_free(&holder->signals);
    free(holder);
}

static void start(struct holder *holder, const struct performer *performer, struct attempt details)
{
    sim_trace("%s calls the %s for record %" PRId64, holder->token, performer->name,
              details.offset);
    struct attempt *attempt = sim_allocate(sizeof *attempt);
    *attempt = details;
    attempt->performer = performer;
    attempt->store = holder->store;
    attempt->core = holder->core;
    attempt->state = &holder->state;
    list_append(&holder->attempts, attempt);
    reader_take_attempt(attempt);
    if (performer->start)
        performer->start(attempt);
}

static void start_announcement(struct holder *holder)
{
    char *key;
    char *body = core_announce(holder->core, holder->store->id, wall_ms(holder), &key);
    if (!body)
        return;
    struct error error;
    start(holder, &fake_webhook,
          (struct attempt){.body = sim_keep(json_parse_text(body, &error)),
                           .key = sim_format("%s", key)});
    free(body);
    free(key);
}

static bool is_new(const struct holder *holder, const struct attempts *attempts)
{
    return attempts->running_offset > holder->started_offset &&
           attempts->running_offset <= holder->commit.to.offset;
}

static bool start_attempts(struct holder *holder)
{
    const struct turn *turn = &holder->state.turn;
    size_t count_before = holder->attempts.count;
    if (holder->state.interrupt_offset <= holder->commit.to.offset)
        start_announcement(holder);
    if (is_new(holder, &turn->model))
        start(holder, core_agent(holder->core)->upstream ? &fake_upstream : &fake_model,
              (struct attempt){.offset = turn->model.running_offset, .text = ""});
    LIST_EACH (const struct task, task, &holder->state.tasks) {
        if (is_new(holder, &task->attempts))
            start(holder, task->kind == TASK_SEND ? &sender : &fake_task,
                  (struct attempt){.offset = task->attempts.running_offset});
    }
    LIST_EACH (const struct call, call, &turn->calls) {
        if (is_new(holder, &call->attempts))
            start(holder, &fake_tool,
                  (struct attempt){.offset = call->attempts.running_offset,
                                   .call_id = sim_format("%s", call->id)});
    }
    holder->started_offset = holder->commit.to.offset;
    return holder->attempts.count > count_before;
}

static struct attempt *pick_ready(const struct list *attempts)
{
    size_t first = sim_below(attempts->count);
    for (size_t index = 0; index < attempts->count; index++) {
        struct attempt *attempt = attempts->items[(first + index) % attempts->count];
        if (!attempt->performer->is_ready || attempt->performer->is_ready(attempt))
            return attempt;
    }
    return NULL;
}

bool holder_advance_attempt(struct holder *holder)
{
    struct attempt *attempt = pick_ready(&holder->attempts);
    if (!attempt)
        return false;
    sim_trace("%s hears from the %s of record %" PRId64, holder->token, attempt->performer->name,
              attempt->offset);
    if (!store_is_held_by(holder->store, holder->token))
        sim_count("stale holder heard an attempt");
    attempt->now_ms = wall_ms(holder);
    if (!attempt->performer->step(attempt))
        discard(holder, attempt);
    cancel_stale(holder);
    return true;
}

void holder_send_commit(struct holder *holder)
{
    list_free(&holder->signals);
    holder->sent_ms = sim.now_ms;
    holder->wire = WIRE_COMMIT;
}

static void make_commit(struct holder *holder, enum store_action action, int64_t wait_ms)
{
    struct batch *batch = core_batch(holder->core);
    struct store_commit *commit = &holder->commit;
    commit->number++;
    commit->from = commit->to;
    commit->to = batch->position;
    commit->settled_offset = state_settled_offset(&holder->state);
    buffer_free(&commit->lines);
    batch_take(batch, &commit->lines);
    commit->judged_count = holder->judged_count;
    commit->action = action;
    commit->wait_ms = wait_ms;
    if (commit->lines.length)
        portrait_write(&commit->portrait, &holder->state);
    holder->judged_count = 0;
    holder->woken = false;
    holder_send_commit(holder);
}

/* Brings the core up to now, and returns how long it can wait, or -1 for ever. */
static int64_t tick(struct holder *holder)
{
    int64_t deadline_ms = core_deadline_ms(holder->core);
    if (deadline_ms != CORE_NO_DEADLINE && deadline_ms <= wall_ms(holder)) {
        core_tick(holder->core, wall_ms(holder));
        deadline_ms = core_deadline_ms(holder->core);
    }
    if (deadline_ms == CORE_NO_DEADLINE)
        return -1;
    return deadline_ms > wall_ms(holder) ? deadline_ms - wall_ms(holder) : 0;
}

bool holder_work(struct holder *holder)
{
    if (holder->wire != WIRE_IDLE)
        return false;
    int64_t age_ms = sim.now_ms - holder->renewed_ms;
    bool has_started = !holder->abandoning && age_ms < STORE_LEASE_MS && start_attempts(holder);
    int64_t idle_ms = tick(holder);
    bool is_busy = state_has_running_attempt(&holder->state) || holder->attempts.count;
    int64_t expiry_ms = core_expiry_ms(holder->core);
    bool may_expire = expiry_ms != CORE_NO_DEADLINE && expiry_ms <= wall_ms(holder);
    bool hands_on = holder->draining && !state_is_tidy(&holder->state);

    if (holder->abandoning || (!is_busy && (idle_ms < 0 || idle_ms >= SLEEP_MS_MIN)))
        make_commit(holder, STORE_RELEASE, hands_on ? 0 : idle_ms);
    else if (age_ms >= RENEW_INTERVAL_MS || holder->woken || holder->judged_count || may_expire)
        make_commit(holder, STORE_RENEW, 0);
    else if (core_batch(holder->core)->lines.length)
        make_commit(holder, STORE_APPEND, 0);
    else
        return has_started;
    return true;
}

void holder_deliver_commit(struct holder *holder)
{
    static const char *const actions[] = {"appends to", "renews", "releases"};
    sim_trace("%s %s %s with batch %" PRId64, holder->token, actions[holder->commit.action],
              holder->store->id, holder->commit.number);
    holder->status = store_commit(holder->store, &holder->commit, &holder->signals);
    holder->wire = WIRE_REPLY;
}

bool holder_take_reply(struct holder *holder)
{
    if (holder->status != STORE_KEPT) {
        sim_trace("%s %s", holder->token, holder->status == STORE_FENCED ? "is fenced" : "is over");
        return false;
    }
    holder->wire = WIRE_IDLE;
    if (holder->commit.action != STORE_APPEND)
        holder->renewed_ms = holder->sent_ms;
    if (holder->commit.action != STORE_APPEND && holder->signals.count == 0)
        core_expire(holder->core, holder->sent_ms + holder->skew_ms, wall_ms(holder));
    take_signals(holder);
    return true;
}

void holder_leave(struct holder *holder)
{
    holder->abandoning = holder->draining;
    holder->draining = true;
    sim_trace("%s %s", holder->token, holder->abandoning ? "abandons its calls" : "drains");
    core_pause(holder->core);
    if (holder->state.turn.model.running_offset > holder->started_offset)
        core_withdraw(holder->core);
    if (holder->abandoning)
        cancel_all(holder);
}
