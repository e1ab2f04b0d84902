#include "node/thread_request.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/system/clock.h"
#include "base/system/timer.h"
#include "base/text.h"
#include "core/signal/judge.h"
#include "node/claim.h"
#include "node/file/attaching.h"
#include "node/gate.h"
#include "node/mirror/mirror.h"

enum thread_request_stage {
    STAGE_READING,
    STAGE_AWAITING_VERDICT,
    STAGE_WATCHING,
    STAGE_FAILED,
};

struct thread_request {
    uv_timer_t timer;
    struct node *node;
    char *thread_id;
    struct signal *signal;
    const struct sender *sender;
    struct thread_request_listener listener;
    enum thread_request_stage stage;
    bool left;
    struct mirror_watch *watch;
    const struct thread_reading *reading;
    struct gate gate;
    struct attaching *attaching; /* if the signal has files */
    struct claim *claim;
    char ticket[RANDOM_TOKEN_BYTES];
};

static void end(struct thread_request *request)
{
    mirror_unwatch(request->watch);
    gate_leave(&request->gate);
    attaching_free(request->attaching);
    claim_forget(request->claim);
    signal_free(request->signal);
    free(request->thread_id);
    timer_close(&request->timer);
}

void thread_request_leave(struct thread_request *request)
{
    request->left = true;
    if (request->stage != STAGE_READING || !request->signal)
        end(request);
}

static void on_failure(void *context, const struct error *error)
{
    struct thread_request *request = context;
    request->stage = STAGE_FAILED;
    if (request->left)
        end(request);
    else
        request->listener.failed(request->listener.context, error);
}

static void fail(struct thread_request *request, const char *message)
{
    struct error error;
    error_set(&error, "store_unavailable", "%s", message);
    on_failure(request, &error);
}

static void on_timeout(uv_timer_t *timer)
{
    fail(timer->data, "the thread did not answer in time; the request may still take effect");
}

/* The thread may have been created by someone else since the request came. */
static bool require_access(struct thread_request *request)
{
    struct error error;
    if (!request->sender || state_check_access(request->reading->state, request->sender, &error))
        return true;
    on_failure(request, &error);
    return false;
}

static void arrive(struct thread_request *request, const struct verdict *verdict)
{
    struct signal *signal = request->signal;
    request->signal = NULL;
    request->stage = STAGE_WATCHING;
    mirror_confirm(request->watch);
    uv_timer_stop(&request->timer);
    if (request->left)
        end(request);
    else if (require_access(request))
        request->listener.arrived(request->listener.context, request->reading, signal, verdict);
    signal_free(signal);
}

static void on_submitted(void *context, enum store_status status)
{
    struct thread_request *request = context;
    struct error error;
    request->claim = NULL;
    mirror_confirm(request->watch);
    if (status == STORE_FULL) {
        error_set(&error, "queue_full",
                  "the thread already has %" PRId64 " signals waiting (limits.queuedSignals)",
                  limits.queued_signals);
        on_failure(request, &error);
    } else if (status == STORE_NEWER) {
        error_set(&error, "thread_unreadable", STORE_NEWER_MESSAGE);
        on_failure(request, &error);
    } else if (status == STORE_FAILED && request->stage == STAGE_AWAITING_VERDICT) {
        fail(request, "Redis did not confirm the request, which may or may not take effect");
    }
}

static void store(struct thread_request *request, struct signal *signal)
{
    request->stage = STAGE_AWAITING_VERDICT;
    random_token(request->ticket);
    signal_date(signal, clock_wall_ms());
    char *json = json_print(signal->json);
    request->claim = claim_with_signal(request->node, request->thread_id, request->ticket, json,
                                       signal_ends_work(signal), on_submitted, request);
    free(json);
    if (!request->claim)
        fail(request, "Redis is unavailable");
    else if (request->left)
        end(request);
}

/* The listener gets the signal as it was posted, since that is what its client holds. */
static void on_attached(void *context, struct signal *signal, const struct error *error)
{
    if (error)
        on_failure(context, error);
    else
        store(context, signal);
    signal_free(signal);
}

static void submit(struct thread_request *request)
{
    if (request->attaching)
        attaching_start(request->attaching, request->node, on_attached, request);
    else
        store(request, request->signal);
}

static void on_gate(void *context, const struct error *refusal)
{
    if (refusal)
        on_failure(context, refusal);
    else
        submit(context);
}

/* The thread's owner pays, whoever asks. */
static struct account account_of(const struct state *state, const struct sender *sender)
{
    if (state->offset == 0 || (!state->tenant && sender_owns(sender, state->owner, NULL)))
        return (struct account){sender->user, sender->tenant};
    return (struct account){state->owner, state_acting_tenant(state)};
}

static void pass_gate(struct thread_request *request, const struct judgement *judgement)
{
    struct error error;
    request->attaching = attaching_plan(request->signal, request->reading->state, judgement);
    /* The turn of an internal signal has passed the gate at its root. */
    bool is_exempt = signal_is_internal(request->signal) || request->signal->type == SIGNAL_STOP;
    /* An answer gets through with any message beside it, whose turn ends before it costs anything.
     */
    bool has_answers = judgement->answers.count || judgement->results.count;
    const struct sender *sender = &request->signal->sender;
    /* A fork counts as a turn, since it may come to take as much room as its origin. */
    bool is_fork = request->signal->type == SIGNAL_FORK;
    if (!is_exempt && (judgement->starts_turn || judgement->resumes_turn || is_fork))
        gate_ask(&request->gate, request->node, sender, account_of(request->reading->state, sender),
                 !has_answers && !is_fork, on_gate, request);
    else if (is_exempt || gate_check_open(request->node, &error))
        submit(request);
    else
        on_failure(request, &error);
}

static void on_ready(void *context, const struct thread_reading *reading)
{
    struct thread_request *request = context;
    request->reading = reading;
    if (!request->signal) {
        arrive(request, NULL);
        return;
    }
    if (family_is_child_id(request->thread_id) && !signal_is_internal(request->signal)) {
        struct error error;
        error_set(&error, "forbidden",
                  "ids that start with " FAMILY_ID_PREFIX " are kept for the threads of subagents, "
                  "which can only be read");
        on_failure(request, &error);
        return;
    }
    struct judgement judgement;
    judge(&judgement, reading->state, request->node->settings.agents, request->signal);

    /* These can overtake the signal that they are meant to follow. */
    enum signal_type type = request->signal->type;
    bool may_apply = reading->has_signals &&
                     (type == SIGNAL_STOP || type == SIGNAL_DESCRIBE || type == SIGNAL_DETACH) &&
                     !text_equal(judgement.verdict.refusal.code, "forbidden");
    if (judgement.verdict.kind == VERDICT_ACCEPTED || may_apply)
        pass_gate(request, &judgement);
    else
        arrive(request, &judgement.verdict);
    judgement_free(&judgement);
}

static void on_entry(void *context, const struct entry *entry)
{
    struct thread_request *request = context;
    struct verdict verdict;
    if (request->stage == STAGE_WATCHING) {
        if (require_access(request))
            request->listener.entry(request->listener.context, request->reading, entry);
    } else if (entry->kind == ENTRY_VERDICT &&
               verdict_read(&verdict, entry->json, request->ticket)) {
        arrive(request, &verdict);
        verdict_free(&verdict);
    }
}

static bool has_enough(void *context, const struct state *state, struct view_cache *cache)
{
    const struct thread_request *request = context;
    return request->left || request->listener.has_enough(request->listener.context, state, cache);
}

/* A delta changes no one's access. */
static bool find_sink(void *context, const struct event *like, struct delta_sink *sink)
{
    const struct thread_request *request = context;
    return request->stage == STAGE_WATCHING && request->listener.find_sink &&
           request->listener.find_sink(request->listener.context, like, sink);
}

void thread_request_post(struct node *node, const char *thread_id, struct signal *signal)
{
    char ticket[RANDOM_TOKEN_BYTES];
    random_token(ticket);
    signal_date(signal, clock_wall_ms());
    char *json = json_print(signal->json);
    claim_forget(claim_with_signal(node, thread_id, ticket, json, false, NULL, NULL));
    free(json);
    signal_free(signal);
}

struct thread_request *thread_request_start(struct node *node, const char *thread_id,
                                            struct signal *signal,
                                            const struct thread_place *resume,
                                            const struct sender *sender,
                                            struct thread_request_listener listener)
{
    struct thread_request *request = memory_allocate(sizeof *request);
    request->node = node;
    request->thread_id = memory_copy_string(thread_id);
    request->signal = signal;
    request->sender = sender;
    request->listener = listener;
    struct mirror_options options = {resume, signal && sender ? &signal->sender : sender, signal,
                                     .is_provisional = signal || !listener.entry};
    request->watch =
        mirror_watch(node, thread_id, options,
                     (struct mirror_listener){listener.has_enough ? has_enough : NULL, on_ready,
                                              on_entry, on_failure, request, find_sink});
    timer_open(&request->timer, node->loop, request);
    uv_timer_start(&request->timer, on_timeout,
                   (uint64_t)limits.lease_ms * THREAD_REQUEST_ARRIVAL_LEASES, 0);
    return request;
}
