#include "node/holder/holder.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/metrics.h"
#include "base/text.h"
#include "base/timer.h"
#include "core/state/forwarded.h"
#include "core/stream/stream_path.h"
#include "log/appender.h"
#include "log/purge.h"
#include "log/sweep.h"
#include "node/holder/effects.h"
#include "node/holder/loading.h"
#include "node/holder/observer.h"
#include "node/holder/upkeep.h"
#include "node/mirror/mirror.h"

enum {
    /* A script is much cheaper when Redis has just run it, so renewals go in groups. */
    RENEW_GROUP_MS = 50,
    RESEND_INTERVAL_MS = 100,
    /* A shorter wait is spent holding the thread, since a sweep would be late for it. */
    SLEEP_MS_MIN = 2000,
    /* Past this, the model is not read until Redis has caught up. */
    UNSTORED_BYTES_MAX = 256 * 1024,
};

struct holder {
    uv_timer_t timer;
    struct node *node;
    struct source source;
    char *path; /* of its journal, if that may have processors; or NULL */
    char *token;
    struct loading *loading;
    struct upkeep *upkeep;
    struct thread_copy *copy; /* these three are NULL until it is loaded */
    struct core *core;
    struct effects *effects;
    struct list forwarded;  /* that the claim found, until it is loaded */
    struct list signal_ids; /* judged since the last commit was made */
    bool woken;
    bool stirred;
    bool has_changed;   /* since its last step */
    int64_t renewed_ms; /* when the last request that extended the lease was sent */

    struct store_commit commit; /* the last one made */
    bool unconfirmed;           /* it must be sent until Redis answers */
    bool awaits_answer;
    struct store_request *request; /* unless the appender has it */
    struct append *append;
    struct thread_place place; /* before the commit */
    bool has_stored_raw;
    bool has_listeners; /* on other nodes */
    int64_t sent_ms;

    struct purge *purge; /* of its descendants, for a thread that has expired */
    size_t purged_count;
};

static void clear_commit(struct store_commit *commit)
{
    buffer_free(&commit->lines);
    list_free_all(&commit->signal_ids);
    list_free_all(&commit->forwarded);
    memory_replace_string(&commit->updated_at, NULL);
    memory_replace_string(&commit->row, NULL);
}

void holder_drop(struct holder *holder)
{
    table_remove(&holder->node->holders, holder->source.thread_id);
    metrics_add(METRIC_HELD_THREADS, NULL, -1);
    store_forget(holder->request);
    purge_forget(holder->purge);
    append_free(holder->append);
    loading_free(holder->loading);
    upkeep_free(holder->upkeep);
    if (holder->stirred)
        soon_remove(holder->node->stirred, holder);
    if (holder->core) {
        effects_free(holder->effects);
        core_free(holder->core);
    }
    copy_free(holder->node->loop, holder->copy);
    clear_commit(&holder->commit);
    list_free_all(&holder->signal_ids);
    list_free_all(&holder->forwarded);
    source_free(&holder->source);
    free(holder->path);
    free(holder->token);
    timer_close(&holder->timer);
}

static void stir(struct holder *holder)
{
    if (!holder->stirred)
        soon_add(holder->node->stirred, holder);
    holder->stirred = true;
}

static void on_timer(uv_timer_t *timer)
{
    struct holder *holder = timer->data;
    holder->has_changed = true;
    stir(holder);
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
static void on_change(void *context)
{
    struct holder *holder = context;
    if (holder->core && core_batch(holder->core)->lines.length > UNSTORED_BYTES_MAX)
        effects_pause(holder->effects, true);
    holder->has_changed = true;
    if (!holder->unconfirmed)
        stir(holder);
}

void holder_wake(struct holder *holder)
{
    holder->woken = true;
    on_change(holder);
}

void holder_leave(struct holder *holder)
{
    on_change(holder);
    if (!holder->core)
        return;
    core_pause(holder->core);
    effects_withdraw(holder->effects);
    if (holder->node->abandoning)
        effects_cancel_all(holder->effects);
}

static void feed_core(struct holder *holder)
{
    if (!holder->core)
        return;
    loading_feed(holder->loading, holder->copy, holder->core, &holder->signal_ids);
    effects_cancel_stale(holder->effects);
}

static void confirm(struct holder *holder)
{
    mirror_tell(holder->node, holder->source.thread_id, &holder->place,
                buffer_string(&holder->commit.lines));
    holder->unconfirmed = false;
    holder->place.position = holder->commit.to;
    holder->place.digest = holder->commit.digest;
    clear_commit(&holder->commit);
}

/* A thread may be woken, and the core move on, while its release is on its way. */
static void keep_copy(struct holder *holder)
{
    struct thread_copy *copy = holder->copy;
    if (!copy || core_batch(holder->core)->lines.length || effects_is_busy(holder->effects))
        return;
    copy->place = holder->place;
    copy->place.position = holder->commit.to;
    copy->place.digest = holder->commit.digest;
    forwarded_free(&copy->state);
    cache_put(holder->node->cache, CACHE_HOLDER, holder->source.thread_id, copy);
    holder->copy = NULL;
}

static void on_commit(void *context, const struct store_reply *reply)
{
    struct holder *holder = context;
    holder->request = NULL;
    holder->awaits_answer = false;
    if (reply->status == STORE_FAILED) {
        wait_for(holder, RESEND_INTERVAL_MS);
        return;
    }
    if (reply->status != STORE_FENCED && reply->status != STORE_NEWER)
        observer_read(holder->source.thread_id, &holder->commit.lines);
    if (holder->path && holder->commit.to.offset > holder->commit.from.offset)
        holder->node->stream_grew(holder->node, holder->path);
    if (reply->status != STORE_KEPT) {
        if (reply->status == STORE_RELEASED)
            keep_copy(holder);
        if (reply->status == STORE_FENCED)
            log_warning("thread %s: this node has lost its lease", holder->source.thread_id);
        holder_drop(holder);
        return;
    }

    holder->has_listeners =
        reply->listener_count > mirror_listens(holder->node, holder->source.thread_id);
    confirm(holder);
    if (holder->commit.action != STORE_APPEND) {
        holder->renewed_ms = holder->sent_ms;
        int64_t now_ms = clock_wall_ms();
        if (reply->signals.count == 0 && holder->core)
            core_expire(holder->core, now_ms - (clock_steady_ms() - holder->sent_ms), now_ms);
    }
    /* Those that were judged while the commit was on its way are in the reply again. */
    if (holder->signal_ids.count == 0)
        loading_add_signals(holder->loading, &reply->signals);
    feed_core(holder);
    stir(holder);
}

static void send_commit(struct holder *holder)
{
    holder->sent_ms = clock_steady_ms();
    holder->request = store_commit(holder->node->store, holder->source.thread_id, &holder->commit,
                                   on_commit, holder);
    holder->awaits_answer = holder->request != NULL;
    if (!holder->request)
        wait_for(holder, RESEND_INTERVAL_MS);
}

static void on_append(void *context, bool is_stored)
{
    struct holder *holder = context;
    holder->awaits_answer = false;
    if (is_stored)
        confirm(holder);
    /* An event changes no deadline and starts nothing. */
    if (!is_stored || holder->has_changed)
        stir(holder);
}

static bool append(struct holder *holder)
{
    struct buffer news = {0};
    if (holder->has_listeners) {
        thread_place_write(&news, &holder->place);
        buffer_append_byte(&news, '\n');
        buffer_append(&news, holder->commit.lines.data, holder->commit.lines.length);
    }
    holder->awaits_answer = append_send(holder->append, &holder->commit, news.data);
    buffer_free(&news);
    return holder->awaits_answer;
}

static void make_commit(struct holder *holder, enum store_action action, int64_t wait_ms)
{
    struct batch *batch = core_batch(holder->core);
    struct store_commit *commit = &holder->commit;
    commit->has_intent =
        action == STORE_RENEW && state_has_intent_after(&holder->copy->state, commit->to.offset);
    commit->number++;
    commit->from = commit->to;
    commit->from_digest = commit->digest;
    commit->to = batch->position;
    commit->settled_offset = state_settled_offset(&holder->copy->state);
    commit->has_raw = batch->has_raw && !holder->has_stored_raw;
    holder->has_stored_raw |= batch->has_raw;
    batch_take(batch, &commit->lines);
    holder->copy->folded_bytes += upkeep_count(holder->upkeep, &commit->lines);
    commit->digest = thread_place_digest(commit->digest, commit->lines.data, commit->lines.length);
    if (commit->lines.length > UNSTORED_BYTES_MAX)
        effects_pause(holder->effects, false);
    commit->signal_ids = holder->signal_ids;
    forwarded_take_changes(&holder->copy->state, &commit->forwarded);
    if (holder->copy->state.listing.changed_offset > commit->from.offset &&
        !holder->copy->state.family.parent.id) {
        cJSON *row = state_row(&holder->copy->state, holder->source.thread_id);
        commit->updated_at = memory_copy_string(holder->copy->state.listing.updated_at);
        commit->row = json_print(row);
        commit->is_waiting = state_has_open_interrupt(&holder->copy->state);
        json_free(row);
    }
    commit->owner = holder->copy->state.owner;
    commit->retention_ms = holder->node->settings.events_retention_ms;
    commit->action = action;
    commit->wait_ms = wait_ms;

    holder->signal_ids = (struct list){0};
    holder->woken = false;
    holder->unconfirmed = true;
    if (action != STORE_APPEND || commit->forwarded.count || !append(holder))
        send_commit(holder);
}

/* Brings the core up to now, and returns how long it can wait. */
static int64_t tick(struct holder *holder)
{
    int64_t now_ms = clock_wall_ms();
    int64_t deadline_ms = core_deadline_ms(holder->core);
    if (deadline_ms != CORE_NO_DEADLINE && deadline_ms <= now_ms) {
        core_tick(holder->core, now_ms);
        deadline_ms = core_deadline_ms(holder->core);
    }
    return deadline_ms == CORE_NO_DEADLINE ? INT64_MAX : deadline_ms - now_ms;
}

static void on_purged(void *context, bool has_succeeded)
{
    struct holder *holder = context;
    holder->purge = NULL;
    if (has_succeeded)
        on_change(holder);
    else
        holder->purged_count = 0;
}

static void expire(struct holder *holder)
{
    const struct list *ids = &holder->copy->state.family.descendant_ids;
    if (holder->copy->state.history.unloaded_descendant_count) {
        loading_want_descendants(holder->loading);
        stir(holder);
        return;
    }
    if (holder->purged_count == ids->count) {
        make_commit(holder, STORE_EXPIRE, 0);
        return;
    }
    holder->purge = purge_start(holder->node->store, ids, on_purged, holder);
    holder->purged_count = holder->purge ? ids->count : 0;
    wait_for(holder, limits.lease_ms / STORE_RENEWALS_PER_LEASE);
}

static void start_upkeep(struct holder *holder)
{
    if (core_batch(holder->core)->lines.length) {
        make_commit(holder, STORE_RENEW, 0);
        return;
    }
    upkeep_start(holder->upkeep, &holder->copy->state);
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
    else if (upkeep_is_due(holder->upkeep, state, &core_batch(holder->core)->lines))
        start_upkeep(holder);
    else
        make_commit(holder, state->awake ? STORE_SLEEP : STORE_REST,
                    can_expire && wait_ms < 0 ? 0 : wait_ms);
}

/* An approval expires only once it is known that no answer waits. */
static bool must_look_for_signals(const struct holder *holder)
{
    if (loading_has_signals(holder->loading))
        return holder->signal_ids.count > 0;
    int64_t expiry_ms = core_expiry_ms(holder->core);
    return holder->woken || holder->signal_ids.count ||
           (expiry_ms != CORE_NO_DEADLINE && expiry_ms <= clock_wall_ms());
}

static void renew_while_loading(struct holder *holder)
{
    int64_t renew_in_ms =
        holder->renewed_ms + limits.lease_ms / STORE_RENEWALS_PER_LEASE - clock_steady_ms();
    struct store_commit *commit = &holder->commit;
    if (renew_in_ms > 0) {
        wait_for(holder, renew_in_ms);
        return;
    }
    commit->number++;
    commit->from = commit->to;
    commit->from_digest = commit->digest;
    commit->action = STORE_RENEW;
    holder->unconfirmed = true;
    send_commit(holder);
}

void holder_step(void *item)
{
    struct holder *holder = item;
    holder->stirred = false;
    if (holder->unconfirmed) {
        if (!holder->awaits_answer)
            send_commit(holder);
        return;
    }
    bool abandons = holder->node->abandoning;
    feed_core(holder);
    /* A lease is never released while a signal waits. */
    if (abandons && (!holder->core || loading_has_signals(holder->loading))) {
        holder_drop(holder);
        return;
    }
    if (!holder->core) {
        renew_while_loading(holder);
        return;
    }
    if (!abandons && clock_steady_ms() - holder->renewed_ms < limits.lease_ms)
        effects_start(holder->effects, holder->commit.to.offset);
    int64_t idle_ms = tick(holder);
    int64_t renew_ms = holder->renewed_ms + limits.lease_ms / STORE_RENEWALS_PER_LEASE;
    int64_t renew_in_ms = renew_ms - renew_ms % RENEW_GROUP_MS - clock_steady_ms();
    bool is_busy = state_has_running_attempt(&holder->copy->state) ||
                   effects_is_busy(holder->effects) || holder->purge ||
                   loading_is_busy(holder->loading) || upkeep_is_busy(holder->upkeep);

    holder->has_changed = false;
    if (abandons || (!is_busy && idle_ms >= SLEEP_MS_MIN)) {
        release(holder, idle_ms);
    } else if (renew_in_ms <= 0 || must_look_for_signals(holder) ||
               state_has_intent_after(&holder->copy->state, holder->commit.to.offset)) {
        make_commit(holder, STORE_RENEW, 0);
    } else {
        /* An approval that is overdue must wait for the signals that wait for history. */
        bool is_held_up = idle_ms <= 0 && loading_has_signals(holder->loading);
        wait_for(holder, idle_ms < renew_in_ms && !is_held_up ? idle_ms : renew_in_ms);
        if (core_batch(holder->core)->lines.length)
            make_commit(holder, STORE_APPEND, 0);
    }
}

static void give_up(struct holder *holder, const struct error *error)
{
    const char *thread_id = holder->source.thread_id;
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
    holder->core = core_create(&copy->state, copy->place.position, node->settings.agents,
                               holder->token, clock_wall_ms());
    holder->effects = effects_create(node, holder->source.thread_id, holder->core, &copy->state,
                                     on_change, holder);
    if (node->settings.webhook)
        core_enable_announcements(holder->core);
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
    holder->renewed_ms = sent_ms;
    holder->place = claim->head.place;
    holder->commit = (struct store_commit){
        .token = holder->token, .to = holder->place.position, .digest = holder->place.digest};
    holder->path = stream_path_of_thread(thread_id);
    holder->commit.has_processors = processor_is_possible(node->settings.processors, holder->path);
    if (!holder->commit.has_processors)
        memory_replace_string(&holder->path, NULL);
    LIST_EACH (const char, text, &claim->forwarded)
        list_append(&holder->forwarded, memory_copy_string(text));
    holder->append = append_create(node->appender, thread_id, on_append, holder);
    holder->upkeep =
        upkeep_create(node, &holder->source, holder->token, archives, on_change, holder);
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
