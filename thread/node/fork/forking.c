#include "node/fork/forking.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/need.h"
#include "core/tree/origin.h"
#include "log/segment/forks.h"
#include "node/copy/backfill.h"
#include "node/copy/load.h"
#include "node/internal.h"
#include "node/thread_request.h"

enum {
    /* A fork that must copy its origin does so in one command. */
    ORIGIN_BYTES_MAX = 256 * 1024 * 1024
};

struct forking {
    struct node *node;
    char *thread_id;
    char *fork_id;
    char *traceparent;
    const struct sender *sender;
    struct operation_listener listener;
    enum fork_kind kind;
    struct signal *point; /* a checkout of the message, which needs the same history; or NULL */

    struct source source;
    struct thread_copy *copy;
    cJSON *row;       /* of the fork, once it is there */
    char *fork_epoch; /* if this order has made it */
    char *stamp;      /* if it has put the fork on the list, and not yet heard that it is made */

    /* It waits for one of these at a time. */
    struct store_request *script;
    struct load *load;
    struct backfill *backfill;
    struct thread_request *request;
};

static void leave_thread(struct forking *forking)
{
    if (forking->request)
        thread_request_leave(forking->request);
    forking->request = NULL;
}

void forking_forget(struct forking *forking)
{
    store_forget(forking->script);
    load_forget(forking->load);
    backfill_forget(forking->backfill);
    leave_thread(forking);
    copy_free(forking->node->loop, forking->copy);
    source_free(&forking->source);
    signal_free(forking->point);
    json_free(forking->row);
    free(forking->thread_id);
    free(forking->fork_id);
    free(forking->traceparent);
    free(forking->fork_epoch);
    free(forking->stamp);
    free(forking);
}

/* After any other error the fork may have been made. */
static bool is_refusal(const struct error *error)
{
    return text_is_among(error->code,
                         (const char *[]){"forbidden", "rate_limited", "thread_exists", NULL});
}

static void finish(void *context, const struct error *error)
{
    struct forking *forking = context;
    struct operation_listener listener = forking->listener;
    cJSON *row = error ? NULL : json_copy(forking->row);
    struct error cause = error ? *error : (struct error){0};
    if (text_equal(cause.code, SOURCE_CHANGED))
        error_set(&cause, "store_unavailable", "the thread changed while it was read");
    if (forking->stamp && is_refusal(&cause))
        forks_next(forking->node->store, forking->thread_id, forking->source.head.place.epoch,
                   forking->fork_id, forking->stamp, NULL, NULL);
    forking_forget(forking);
    listener.answered(listener.context, row, row ? NULL : &cause);
}

static void finish_unless(struct forking *forking, bool is_sent)
{
    struct error error;
    if (!is_sent && !store_unavailable(&error))
        finish(forking, &error);
}

static bool check_addition(const struct store_reply *reply, struct error *error)
{
    if (reply->status == STORE_DELETED)
        return error_set(error, "unknown_thread", "the thread has been deleted");
    if (reply->status == STORE_FULL)
        return error_set(error, "thread_too_large", "a thread may be forked %d times", FORKS_MAX);
    return store_check(reply, error);
}

static void add_fork(struct forking *forking, store_answered *answered)
{
    forking->script =
        forks_add(forking->node->store, forking->thread_id, forking->source.head.place.epoch,
                  forking->fork_id, answered, forking);
    finish_unless(forking, forking->script);
}

/* If the origin went first, it may not have known of the fork. */
static void on_added_again(void *context, const struct store_reply *reply)
{
    struct forking *forking = context;
    struct error error;
    forking->script = NULL;
    if (reply->status == STORE_DELETED && forking->fork_epoch)
        store_delete(forking->node->store, forking->fork_id, forking->fork_epoch,
                     forking->copy->state.owner, NULL, NULL, NULL);
    finish(forking, check_addition(reply, &error) ? NULL : &error);
}

static void on_made(void *context, const struct thread_reading *reading,
                    const struct signal *signal, const struct verdict *verdict)
{
    (void)signal;
    struct forking *forking = context;
    if (verdict->kind == VERDICT_REFUSED) {
        finish(forking, &verdict->refusal);
        return;
    }
    memory_replace_string(&forking->stamp, NULL);
    forking->row = state_row(reading->state, forking->fork_id);
    if (verdict->kind == VERDICT_ACCEPTED) {
        json_set_string(forking->row, "status", "idle"); /* its record follows the verdict */
        forking->fork_epoch = memory_copy_string(reading->place->epoch);
    }
    leave_thread(forking);
    add_fork(forking, on_added_again);
}

static void send_signal(struct forking *forking, const char *thread_id, struct signal *signal,
                        void (*judged)(void *, const struct thread_reading *, const struct signal *,
                                       const struct verdict *))
{
    signal_sign(signal, forking->sender, forking->traceparent);
    forking->request = thread_request_start(
        forking->node, thread_id, signal, NULL, forking->sender,
        (struct thread_request_listener){judged, NULL, finish, .context = forking});
}

/* Its id is the same for the same order. */
static struct signal *make_signal(const struct forking *forking)
{
    const struct state *state = &forking->copy->state;
    const char *epoch = forking->source.head.place.epoch;
    const struct message *head = list_last(&state->transcript.messages);
    const char *named_id = forking->point ? forking->point->message_id : NULL;
    char id[HASH_SHA256_BYTES],
        *order = memory_format("%s %d %s", epoch, forking->kind, named_id ? named_id : "");
    hash_sha256(id, order, strlen(order));
    free(order);

    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "id", id);
    json_set_string(json, "owner", state->owner);
    json_set_string(json, "tenant", state->tenant);
    json_set_string(json, "agentId", state->listing.agent);
    json_set_string(json, "name", state->listing.name);
    json_set_copy(json, "metadata", state->listing.metadata);
    cJSON *fork = origin_describe_fork(state, forking->thread_id, epoch,
                                       named_id || !head ? named_id : head->id);
    if (forking->kind != FORK_PLAIN)
        json_set_string(fork, "parentId", forking->thread_id);
    json_set_boolean(fork, "readOnly", forking->kind == FORK_SIDEBAR);
    json_set(json, "fork", fork);
    return signal_for_fork(json);
}

static void on_added(void *context, const struct store_reply *reply)
{
    struct forking *forking = context;
    struct error error;
    forking->script = NULL;
    forking->stamp = memory_copy_string(list_at(&reply->items, 0));
    if (check_addition(reply, &error))
        send_signal(forking, forking->fork_id, make_signal(forking), on_made);
    else
        finish(forking, &error);
}

static bool has_point(void *context)
{
    const struct forking *forking = context;
    const struct state *state = &forking->copy->state;
    if (forking->point)
        return need_is_met_for_signal(state, forking->point);
    return state->transcript.messages.count || !state->transcript.unloaded_count;
}

static void on_history(void *context, const struct error *cause)
{
    struct forking *forking = context;
    struct error error;
    if (cause) {
        finish(forking, cause);
    } else if (forking->point &&
               !branches_find(&forking->copy->state, forking->point->message_id)) {
        error_set(&error, "unknown_message",
                  "messageId: the thread has no such message, or it is queued or being written");
        finish(forking, &error);
    } else {
        add_fork(forking, on_added);
    }
}

static bool read_head(struct forking *forking);

static void on_detached(void *context, const struct thread_reading *reading,
                        const struct signal *signal, const struct verdict *verdict)
{
    (void)reading;
    (void)signal;
    struct forking *forking = context;
    if (verdict->kind == VERDICT_REFUSED) {
        finish(forking, &verdict->refusal);
        return;
    }
    leave_thread(forking);
    finish_unless(forking, read_head(forking));
}

static bool check_thread(const struct forking *forking, const struct state *state,
                         struct error *error)
{
    if (!state_check_access(state, forking->sender, error))
        return false;
    /* Neither id may get on the list of forks, as no signal would take it off again. */
    if (state->family.parent.id || family_is_child_id(forking->fork_id))
        return error_set(error, "forbidden", "the thread of a subagent can only be read");
    if (text_equal(forking->fork_id, forking->thread_id))
        return error_set(error, "thread_exists", "threadId: there is a thread with this id");
    return state->journal_bytes <= ORIGIN_BYTES_MAX ||
           error_set(error, "thread_too_large", "a thread above %d bytes cannot be forked",
                     ORIGIN_BYTES_MAX);
}

/* An origin has no origin itself, so a fork that is forked first copies its own. */
static void on_loaded(void *context, struct thread_copy *copy, struct list *checkpoints,
                      const struct error *cause)
{
    (void)checkpoints;
    struct forking *forking = context;
    struct backfill_need need = {forking->point, 0, has_point, on_history, forking};
    struct error error;
    forking->load = NULL;
    copy_free(forking->node->loop, forking->copy);
    forking->copy = copy;
    if (cause || !check_thread(forking, &copy->state, &error))
        finish(forking, cause ? cause : &error);
    else if (copy->state.origin)
        send_signal(forking, forking->thread_id,
                    signal_for_detaching(json_get_string(copy->state.origin, "threadId"), false),
                    on_detached);
    else if (backfill_require(&forking->backfill, &forking->source, copy, need))
        on_history(forking, NULL);
}

/* It reads no events, since a fork has only what records have settled. */
static void on_head(void *context, const struct store_reply *reply)
{
    struct forking *forking = context;
    struct error error;
    forking->script = NULL;
    if (!store_check(reply, &error) ||
        !log_head_check_access(&reply->head, forking->sender, &error) ||
        (!reply->head.place.position.offset &&
         !error_set(&error, "unknown_thread", "there is no such thread"))) {
        finish(forking, &error);
        return;
    }
    source_free(&forking->source);
    source_open(&forking->source, forking->node->store, forking->thread_id, &reply->head);
    struct load_order order = load_order_latest(&reply->head);
    order.events_after = order.through.position;
    forking->load = load_start(&forking->source, order, on_loaded, forking);
    finish_unless(forking, forking->load);
}

static bool read_head(struct forking *forking)
{
    forking->script = store_read(forking->node->store, forking->thread_id, on_head, forking);
    return forking->script != NULL;
}

struct forking *forking_start(struct node *node, const struct fork_order *order,
                              struct operation_listener listener)
{
    struct forking *forking = memory_allocate(sizeof *forking);
    *forking = (struct forking){node,
                                memory_copy_string(order->thread_id),
                                memory_copy_string(order->fork_id),
                                memory_copy_string(order->traceparent),
                                order->sender,
                                .listener = listener,
                                .kind = order->kind};
    if (order->message_id) {
        struct error error;
        cJSON *json = cJSON_CreateObject();
        json_set_string(json, "type", "checkout");
        json_set_string(json, "messageId", order->message_id);
        forking->point = signal_parse(json, &error);
    }
    if (read_head(forking))
        return forking;
    forking_forget(forking);
    return NULL;
}
