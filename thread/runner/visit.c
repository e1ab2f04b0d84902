#include "runner/visit.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/timer.h"
#include "core/judge.h"
#include "runner/gate.h"
#include "runner/mirror.h"

enum visit_stage {
    VISIT_READING,
    VISIT_AWAITING_VERDICT,
    VISIT_WATCHING,
    VISIT_FAILED,
};

struct visit {
    uv_timer_t timer;
    struct runner *runner;
    char *thread_id;
    struct signal *signal;
    struct visit_listener listener;
    enum visit_stage stage;
    bool left;
    struct mirror_watch *watch;
    struct thread_sight sight;
    struct gate gate;
    struct submission *submission;
    char ticket[RANDOM_TOKEN_BYTES];
};

static void end(struct visit *visit)
{
    mirror_unwatch(visit->watch);
    gate_leave(&visit->gate);
    runner_forget(visit->submission);
    signal_free(visit->signal);
    free(visit->thread_id);
    timer_close(&visit->timer);
}

void visit_leave(struct visit *visit)
{
    visit->left = true;
    if (visit->stage != VISIT_READING || !visit->signal)
        end(visit);
}

static void on_failure(void *context, const struct error *error)
{
    struct visit *visit = context;
    visit->stage = VISIT_FAILED;
    if (visit->left)
        end(visit);
    else
        visit->listener.failed(visit->listener.context, error);
}

static void fail(struct visit *visit, const char *message)
{
    struct error error;
    error_set(&error, "store_unavailable", "%s", message);
    on_failure(visit, &error);
}

static void on_timeout(uv_timer_t *timer)
{
    fail(timer->data, "the thread did not answer in time; the request may still take effect");
}

static void arrive(struct visit *visit, const struct verdict *verdict)
{
    struct signal *signal = visit->signal;
    visit->signal = NULL;
    visit->stage = VISIT_WATCHING;
    uv_timer_stop(&visit->timer);
    if (visit->left)
        end(visit);
    else
        visit->listener.arrived(visit->listener.context, &visit->sight, signal, verdict);
    signal_free(signal);
}

static void on_submitted(void *context, enum store_status status)
{
    struct visit *visit = context;
    struct error error;
    visit->submission = NULL;
    if (status == STORE_FULL) {
        error_set(&error, "queue_full",
                  "the thread already has %" PRId64 " signals waiting (limits.queuedSignals)",
                  limits.queued_signals);
        on_failure(visit, &error);
    } else if (status == STORE_NEWER) {
        error_set(&error, "thread_unreadable", STORE_NEWER_MESSAGE);
        on_failure(visit, &error);
    } else if (status == STORE_FAILED && visit->stage == VISIT_AWAITING_VERDICT) {
        fail(visit, "Redis did not confirm the request, which may or may not take effect");
    }
}

static void submit(struct visit *visit)
{
    visit->stage = VISIT_AWAITING_VERDICT;
    random_token(visit->ticket);
    signal_date(visit->signal, clock_wall_ms());
    char *json = json_print(visit->signal->json);
    visit->submission =
        runner_submit(visit->runner, visit->thread_id, visit->ticket, json, on_submitted, visit);
    free(json);
    if (!visit->submission)
        fail(visit, "Redis is unavailable");
    else if (visit->left)
        end(visit);
}

static void on_gate(void *context, const struct error *refusal)
{
    if (refusal)
        on_failure(context, refusal);
    else
        submit(context);
}

static void pass_gate(struct visit *visit, const struct judgement *judgement)
{
    struct error error;
    /* The turn of a letter has passed the gate at its root. */
    bool is_exempt = signal_is_letter(visit->signal) || visit->signal->type == SIGNAL_STOP;
    if (!is_exempt && (judgement->starts_turn || judgement->resumes_turn))
        gate_ask(&visit->gate, visit->runner, &visit->signal->sender, on_gate, visit);
    else if (is_exempt || gate_check_open(visit->runner, &error))
        submit(visit);
    else
        on_failure(visit, &error);
}

static void on_ready(void *context, const struct thread_sight *sight)
{
    struct visit *visit = context;
    visit->sight = *sight;
    if (!visit->signal) {
        arrive(visit, NULL);
        return;
    }
    if (family_is_child_id(visit->thread_id) && !signal_is_letter(visit->signal)) {
        struct error error;
        error_set(&error, "forbidden",
                  "ids that start with " FAMILY_ID_PREFIX " are kept for the threads of subagents, "
                  "which can only be read");
        on_failure(visit, &error);
        return;
    }
    struct judgement judgement;
    judge(&judgement, sight->state, visit->runner->settings.agents, visit->signal);

    /* A stop or a name can overtake the acknowledgement of the message that it is meant for. */
    enum signal_type type = visit->signal->type;
    bool may_apply = sight->has_signals && (type == SIGNAL_STOP || type == SIGNAL_DESCRIBE) &&
                     !text_equal(judgement.verdict.refusal.code, "forbidden");
    if (judgement.verdict.kind == VERDICT_ACCEPTED || may_apply)
        pass_gate(visit, &judgement);
    else
        arrive(visit, &judgement.verdict);
    judgement_free(&judgement);
}

static void on_entry(void *context, const struct entry *entry)
{
    struct visit *visit = context;
    struct verdict verdict;
    if (visit->stage == VISIT_WATCHING) {
        visit->listener.entry(visit->listener.context, &visit->sight, entry);
    } else if (entry->kind == ENTRY_VERDICT && verdict_read(&verdict, entry->json, visit->ticket)) {
        arrive(visit, &verdict);
        verdict_free(&verdict);
    }
}

struct visit *visit_start(struct runner *runner, const char *thread_id, struct signal *signal,
                          const struct thread_place *resume, struct visit_listener listener)
{
    struct visit *visit = memory_allocate(sizeof *visit);
    visit->runner = runner;
    visit->thread_id = memory_copy_string(thread_id);
    visit->signal = signal;
    visit->listener = listener;
    visit->watch = mirror_watch(runner, thread_id, resume,
                                (struct mirror_listener){on_ready, on_entry, on_failure, visit});
    timer_open(&visit->timer, runner->loop, visit);
    uv_timer_start(&visit->timer, on_timeout, VISIT_ARRIVAL_TIMEOUT_MS, 0);
    return visit;
}
