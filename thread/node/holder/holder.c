#include "node/holder/holder.h"

#include <stdlib.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/system/clock.h"
#include "base/system/log.h"
#include "base/system/metrics.h"
#include "base/system/timer.h"
#include "base/text.h"
#include "core/state/forwarded.h"
#include "log/sweep.h"
#include "node/holder/committer.h"
#include "node/holder/driver.h"
#include "node/holder/expiration.h"
#include "node/holder/loading.h"
#include "node/holder/upkeep.h"
#include "node/mirror/mirror.h"
#include "node/trace/exporter.h"

enum {
    /* A script is much cheaper when Redis has just run it, so renewals go in groups. */
    RENEW_GROUP_MS = 50,
    /* A shorter wait is spent holding the thread, since a sweep would be late for it. */
    SLEEP_MS_MIN = 2000,
    EXPIRY_RETRY_MS = 60000,
    /* Past this, the model is not read until Redis has caught up. */
    UNSTORED_BYTES_MAX = 256 * 1024,
};

struct holder {
    /* A token needs only these. */
    bool woken;
    bool stirred;
    bool has_changed; /* since its last step, by more than events */
    struct node *node;
    struct committer *committer;
    struct thread_copy *copy; /* these two are NULL until it is loaded */
    struct driver *driver;

    uv_timer_t timer;
    struct source source;
    char *token;
    struct loading *loading;
    struct upkeep *upkeep;
    struct expiration *expiration;
    struct list forwarded;  /* that the claim found, until it is loaded */
    struct list signal_ids; /* judged since the last commit was made */
};

void holder_drop(struct holder *holder)
{
    table_remove(&holder->node->holders, holder->source.log_id);
    metrics_add(METRIC_HELD_THREADS, NULL, -1);
    committer_free(holder->committer);
    mirror_lose_holder(holder->node, holder->source.log_id);
    expiration_free(holder->expiration);
    loading_free(holder->loading);
    upkeep_free(holder->upkeep);
    driver_free(holder->driver);
    if (holder->stirred)
        soon_remove(holder->node->stirred, holder);
    copy_free(holder->node->loop, holder->copy);
    list_free_all(&holder->signal_ids);
    list_free_all(&holder->forwarded);
    source_free(&holder->source);
    free(holder->token);
    timer_close(&holder->timer);
}

static const struct buffer *unstored_lines(const struct holder *holder)
{
    return &driver_batch(holder->driver)->lines;
}

static int64_t stored_offset(const struct holder *holder)
{
    return committer_place(holder->committer)->position.offset;
}

static void queue_step(struct holder *holder)
{
    if (!holder->stirred)
        soon_add(holder->node->stirred, holder);
    holder->stirred = true;
}

static void stir(struct holder *holder)
{
    holder->has_changed = true;
    queue_step(holder);
}

static void on_timer(uv_timer_t *timer)
{
    stir(timer->data);
}

/* A timer that ends too early does no harm, so it is not moved for every token. */
static void wait_for(struct holder *holder, int64_t delay_ms)
{
    uint64_t wait_ms = delay_ms > 0 ? (uint64_t)delay_ms : 0;
    if (!uv_is_active((uv_handle_t *)&holder->timer) ||
        uv_timer_get_due_in(&holder->timer) > wait_ms + 1)
        uv_timer_start(&holder->timer, on_timer, wait_ms, 0);
}

/* Whatever else happens in this pass of the loop, or before Redis answers, joins the same batch. */
static void on_events(void *context)
{
    struct holder *holder = context;
    if (holder->driver && unstored_lines(holder)->length > UNSTORED_BYTES_MAX)
        driver_pause_reading(holder->driver, true);
    if (!committer_is_busy(holder->committer))
        queue_step(holder);
}

static void on_change(void *context)
{
    struct holder *holder = context;
    holder->has_changed = true;
    on_events(holder);
}

static void on_closing_splice(void *context)
{
    committer_forget_splice(((struct holder *)context)->committer);
}

void holder_wake(struct holder *holder)
{
    holder->woken = true;
    on_change(holder);
}

void holder_leave(struct holder *holder)
{
    on_change(holder);
    if (!holder->driver)
        return;
    driver_leave(holder->driver);
    if (holder->node->abandoning)
        driver_cancel_all(holder->driver);
}

static void feed_core(struct holder *holder)
{
    if (holder->driver)
        loading_feed(holder->loading, holder->copy, holder->driver, &holder->signal_ids);
}

/* A thread may be woken, and the core move on, while its release is on its way. */
static void keep_copy(struct holder *holder)
{
    struct thread_copy *copy = holder->copy;
    if (!copy || unstored_lines(holder)->length || driver_has_effects(holder->driver))
        return;
    copy->place = *committer_place(holder->committer);
    forwarded_free(&copy->state);
    cache_put(holder->node->cache, CACHE_HOLDER, holder->source.log_id, copy);
    holder->copy = NULL;
}

/* The step would close a splice. While one is open the turn has nowhere to advance to, so only an
 * approval's deadline can need it. */
static bool heeds_silence(const struct driver *driver)
{
    return !driver_splice(driver)->text || core_expiry_ms(driver_core(driver)) != CORE_NO_DEADLINE;
}

static void take_signals(struct holder *holder, const struct list *signals)
{
    int64_t age_ms = clock_steady_ms() - committer_renewed_ms(holder->committer);
    if (signals->count == 0 && holder->driver && heeds_silence(holder->driver))
        driver_step(holder->driver,
                    (struct input){INPUT_SILENCE, .heard_ms = clock_wall_ms() - age_ms});
    /* Those that were judged while the commit was on its way are in the reply again. */
    if (holder->signal_ids.count == 0)
        loading_add_signals(holder->loading, signals);
    feed_core(holder);
}

static void on_commit(void *context, enum commit_outcome outcome, const struct list *signals)
{
    struct holder *holder = context;
    if (outcome == COMMIT_RELEASED)
        keep_copy(holder);
    if (outcome == COMMIT_RELEASED || outcome == COMMIT_ENDED) {
        holder_drop(holder);
        return;
    }
    if (outcome == COMMIT_RENEWED)
        take_signals(holder, signals);
    /* Events start nothing. */
    if (outcome != COMMIT_DRAFTED || holder->has_changed)
        stir(holder);
    else if (unstored_lines(holder)->length)
        queue_step(holder);
}

static void commit(struct holder *holder, enum store_action action, int64_t wait_ms)
{
    struct batch *batch = driver_batch(holder->driver);
    bool has_intent =
        action == STORE_RENEW && driver_has_intent_after(holder->driver, stored_offset(holder));
    if (!batch->is_spliced)
        holder->copy->folded_bytes += upkeep_count(holder->upkeep, &batch->lines);
    holder->woken = false;
    if (batch->lines.length > UNSTORED_BYTES_MAX)
        driver_pause_reading(holder->driver, false);
    committer_send(holder->committer,
                   &(struct commit_order){action, wait_ms, has_intent, &holder->copy->state, batch,
                                          &holder->signal_ids, driver_splice(holder->driver)});
}

static void expire(struct holder *holder)
{
    if (holder->copy->state.history.unloaded_descendant_count) {
        loading_want_descendants(holder->loading);
        stir(holder);
        return;
    }
    enum expiration_status status = expiration_advance(holder->expiration, &holder->copy->state);
    if (status == EXPIRATION_READY)
        commit(holder, STORE_EXPIRE, 0);
    else if (status == EXPIRATION_BLOCKED)
        commit(holder, STORE_REST, EXPIRY_RETRY_MS);
    else
        wait_for(holder, limits.lease_ms / STORE_RENEWALS_PER_LEASE);
}

static struct upkeep_subject subject_of(const struct holder *holder)
{
    return (struct upkeep_subject){holder->copy->state.offset, &holder->copy->state};
}

static void start_upkeep(struct holder *holder)
{
    if (unstored_lines(holder)->length) {
        commit(holder, STORE_RENEW, 0);
        return;
    }
    upkeep_start(holder->upkeep, subject_of(holder));
    stir(holder);
}

static void release(struct holder *holder, int64_t idle_ms)
{
    const struct state *state = &holder->copy->state;
    const struct node *node = holder->node;
    int64_t retention_ms = node->settings.threads_retention_ms;
    int64_t wait_ms = idle_ms == INT64_MAX ? -1 : idle_ms;
    /* A child lasts as long as its parent. A thread whose every signal was refused never began. */
    const struct parent *parent = &state->family.parent;
    bool is_unwanted = parent->is_gone || state->offset == 0;
    bool can_expire = state_is_tidy(state) && (is_unwanted || (!parent->id && retention_ms));
    if (can_expire)
        wait_ms = is_unwanted ? 0 : state->rested_ms + retention_ms - clock_wall_ms();
    /* A core that is paused has no deadlines, so the next holder must work them out. */
    if (node->draining && !state_is_tidy(state))
        wait_ms = 0;
    bool has_time = !node->abandoning || !(state->family.descendant_ids.count +
                                           state->history.unloaded_descendant_count);
    if (can_expire && wait_ms <= 0 && has_time)
        expire(holder);
    else if (upkeep_is_due(holder->upkeep, subject_of(holder), unstored_lines(holder)))
        start_upkeep(holder);
    else
        commit(holder, state->awake ? STORE_SLEEP : STORE_REST,
               can_expire && wait_ms < 0 ? 0 : wait_ms);
}

/* An approval expires only once it is known that no answer waits. */
static bool must_look_for_signals(const struct holder *holder)
{
    if (loading_has_signals(holder->loading))
        return holder->signal_ids.count > 0;
    int64_t expiry_ms = core_expiry_ms(driver_core(holder->driver));
    return holder->woken || holder->signal_ids.count ||
           (expiry_ms != CORE_NO_DEADLINE && expiry_ms <= clock_wall_ms());
}

static int64_t renew_in_ms(const struct holder *holder)
{
    int64_t due_ms =
        committer_renewed_ms(holder->committer) + limits.lease_ms / STORE_RENEWALS_PER_LEASE;
    return due_ms - due_ms % RENEW_GROUP_MS - clock_steady_ms();
}

static void work(struct holder *holder)
{
    struct driver *driver = holder->driver;
    bool abandons = holder->node->abandoning;
    if (!abandons && clock_steady_ms() - committer_renewed_ms(holder->committer) < limits.lease_ms)
        driver_start_effects(driver, stored_offset(holder));
    int64_t idle_ms = driver_catch_up(driver);
    int64_t lease_wait_ms = renew_in_ms(holder);
    bool is_busy = driver_has_effects(driver) || expiration_is_busy(holder->expiration) ||
                   loading_is_busy(holder->loading) || upkeep_is_busy(holder->upkeep);

    holder->has_changed = false;
    if (abandons || (!is_busy && idle_ms >= SLEEP_MS_MIN)) {
        release(holder, idle_ms);
    } else if (lease_wait_ms <= 0 || must_look_for_signals(holder) ||
               driver_has_intent_after(driver, stored_offset(holder))) {
        commit(holder, STORE_RENEW, 0);
    } else {
        /* An approval that is overdue must wait for the signals that wait for history. */
        bool is_held_up = idle_ms <= 0 && loading_has_signals(holder->loading);
        wait_for(holder, idle_ms < lease_wait_ms && !is_held_up ? idle_ms : lease_wait_ms);
        if (unstored_lines(holder)->length)
            commit(holder, STORE_APPEND, 0);
    }
}

void holder_step(void *item)
{
    struct holder *holder = item;
    holder->stirred = false;
    if (committer_is_busy(holder->committer))
        return;
    if (!holder->has_changed) {
        if (unstored_lines(holder)->length)
            commit(holder, STORE_APPEND, 0);
        return;
    }
    feed_core(holder);
    /* A lease is never released while a signal waits. */
    if (holder->node->abandoning && (!holder->driver || loading_has_signals(holder->loading)))
        holder_drop(holder);
    else if (holder->driver)
        work(holder);
    else if (renew_in_ms(holder) > 0)
        wait_for(holder, renew_in_ms(holder));
    else
        committer_send(holder->committer, &(struct commit_order){.action = STORE_RENEW});
}

static void give_up(struct holder *holder, const struct error *error)
{
    const char *thread_id = holder->source.log_id;
    if (text_equal(error->code, "thread_unreadable")) {
        log_warning("thread %s: its journal is damaged, or from a later release", thread_id);
        store_set_aside(holder->node->store, thread_id, holder->token);
        if (holder->node->sweep)
            sweep_ignore(holder->node->sweep, thread_id, STORE_SET_ASIDE_MS);
    }
    holder_drop(holder);
}

static void on_loaded(void *context, struct thread_copy *copy, struct list *checkpoints,
                      const struct error *error)
{
    struct holder *holder = context;
    struct node *node = holder->node;
    if (error) {
        give_up(holder, error);
        return;
    }
    holder->copy = copy;
    upkeep_take_checkpoints(holder->upkeep, checkpoints);
    forwarded_restore(&copy->state, &holder->forwarded);
    list_free_all(&holder->forwarded);
    struct core_settings settings = {holder->source.log_id, holder->token, node->settings.agents,
                                     node->settings.webhook, exporter_policy()};
    holder->driver =
        driver_create(node, &copy->state, copy->place.position, settings,
                      (struct driver_listener){on_change, on_events, holder, on_closing_splice});
    driver_step(holder->driver, (struct input){.kind = INPUT_TAKEOVER});
    if (node->draining)
        holder_leave(holder);
    on_change(holder);
}

void holder_start(struct node *node, const char *thread_id, const char *token, int64_t sent_ms,
                  const struct store_reply *claim, bool archives)
{
    struct holder *former = table_get(&node->holders, thread_id);
    if (former)
        holder_drop(former);

    struct holder *holder = memory_allocate(sizeof *holder);
    timer_open(&holder->timer, node->loop, holder);
    holder->node = node;
    source_open(&holder->source, node->store, thread_id, &claim->head);
    holder->token = memory_copy_string(token);
    holder->committer = committer_create(node, holder->source.log_id, holder->token,
                                         claim->head.place, sent_ms, on_commit, holder);
    LIST_EACH (const char, text, &claim->items)
        list_append(&holder->forwarded, memory_copy_string(text));
    holder->upkeep =
        upkeep_create(node, &holder->source, holder->token, archives, on_change, holder);
    holder->expiration = expiration_create(node, &holder->source, on_change, holder);
    holder->loading = loading_create(node, &holder->source,
                                     (struct loading_listener){on_loaded, on_change, holder});
    table_put(&node->holders, thread_id, holder);
    metrics_add(METRIC_HELD_THREADS, NULL, 1);
    metrics_add(METRIC_TAKEOVERS, NULL, claim->had_lease);

    /* Only the signals that a commit finds are known to be on the replicas. */
    if (claim->has_replicas)
        holder->woken = true;
    else
        loading_add_signals(holder->loading, &claim->signals);
    stir(holder);
    loading_start(holder->loading);
}
