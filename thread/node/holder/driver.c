#include "node/holder/driver.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/system/clock.h"
#include "base/system/log.h"
#include "base/system/metrics.h"
#include "base/system/random.h"
#include "effect/caller/credentials.h"
#include "effect/model/model.h"
#include "effect/tool/settled_attempt.h"
#include "effect/tool/tool.h"
#include "effect/upstream/upstream.h"
#include "log/usage/activity.h"
#include "node/cost/allowance.h"
#include "node/cost/meter.h"

struct driver {
    struct driver_listener listener;
    struct core_output output;
    struct node *node;
    const char *thread_id;
    const struct state *state;
    struct core *core;
    struct list jobs;     /* struct job */
    struct loan *loan;    /* of the settings that the core's turn runs on */
    bool follows_reloads; /* its agents are the node's */
};

/* An effect, from when the core asks for it until it is over. */
struct job {
    struct driver *driver;
    struct effect effect;
    cJSON *credentials; /* that it was started with, or NULL */
    struct meter_output output;
    struct allowance *allowance;   /* while it waits for that */
    bool has_waited;               /* for a place, since the budgets were read */
    struct meter *meter;           /* for a model or an upstream agent that has started */
    struct model_call *model_call; /* one of these three, once it has started */
    struct upstream_call *upstream_call;
    struct tool_attempt *tool_attempt;
    struct loan *loan; /* from its start, since it may outlast its turn */
    char *label;       /* may be NULL */
    uint64_t asked_ns; /* until an agent's first output */
};

struct driver *driver_create(struct node *node, struct state *state, struct position position,
                             struct core_settings settings, struct driver_listener listener)
{
    struct driver *driver = memory_allocate(sizeof *driver);
    *driver = (struct driver){.listener = listener,
                              .output.batch.position = position,
                              .node = node,
                              .thread_id = settings.thread_id,
                              .state = state,
                              .core = core_create(state, settings)};
    driver->loan = loan_take(node->settings.loan);
    driver->follows_reloads = settings.agents == node->settings.agents;
    return driver;
}

static void wake_starved(struct node *node)
{
    while (node->starved.count) {
        const struct driver *driver = list_remove_at(&node->starved, 0);
        driver->listener.changed(driver->listener.context);
    }
}

static bool has_started(const struct job *job)
{
    return job->model_call || job->upstream_call || job->tool_attempt;
}

static void discard(struct job *job, bool may_resume)
{
    allowance_forget(job->allowance);
    meter_end(job->meter, job->output, may_resume && job->upstream_call);
    if (job->meter)
        wake_starved(job->driver->node);
    list_remove(&job->driver->jobs, job);
    loan_return(job->loan);
    json_free(job->credentials);
    free(job->label);
    free(job);
}

static void cancel(struct job *job, bool may_resume)
{
    /* A model reads the prompt, and may reason for long, before it sends anything. */
    if (job->model_call) {
        meter_count_output(&job->output, NULL);
        model_cancel(job->model_call);
    } else if (job->upstream_call) {
        upstream_cancel(job->upstream_call);
    } else if (job->tool_attempt) {
        tool_cancel(job->tool_attempt);
    }
    discard(job, may_resume);
}

static void cancel_all(struct driver *driver, bool may_resume)
{
    list_remove(&driver->node->starved, driver);
    while (driver->jobs.count)
        cancel(list_last(&driver->jobs), may_resume);
}

void driver_cancel_all(struct driver *driver)
{
    cancel_all(driver, true);
}

void driver_abandon(struct driver *driver)
{
    LIST_EACH (const struct job, job, &driver->jobs) {
        if (job->upstream_call)
            upstream_dismiss(job->upstream_call);
    }
    cancel_all(driver, false);
}

void driver_free(struct driver *driver)
{
    if (!driver)
        return;
    driver_cancel_all(driver);
    core_free(driver->core);
    loan_return(driver->loan);
    batch_free(&driver->output.batch);
    list_free(&driver->jobs);
    free(driver);
}

const struct core *driver_core(const struct driver *driver)
{
    return driver->core;
}

struct batch *driver_batch(struct driver *driver)
{
    return &driver->output.batch;
}

const struct splice *driver_splice(const struct driver *driver)
{
    return &driver->output.splice;
}

static void on_allowance(void *context, const struct error *refusal)
{
    struct job *job = context;
    struct driver *driver = job->driver;
    job->allowance = NULL;
    if (refusal)
        driver_step(driver, (struct input){INPUT_OVER_BUDGET, .effect_id = job->effect.id,
                                           .error = refusal});
    driver->listener.changed(driver->listener.context);
}

/* Returns whether the job has to wait for the answer. */
static bool ask_allowance(struct job *job)
{
    const struct driver *driver = job->driver;
    struct account account = {driver->state->owner, state_acting_tenant(driver->state)};
    if (job->effect.spends && allowance_is_bounded(driver->node, account))
        job->allowance = allowance_ask(driver->node, account, true, on_allowance, job);
    job->has_waited = false;
    return job->allowance != NULL;
}

/* The budgets are read while the intent is being stored, so they add no wait. */
static void add_job(struct driver *driver, const struct effect *effect)
{
    struct job *job = memory_allocate(sizeof *job);
    *job = (struct job){driver, .effect = *effect};
    list_append(&driver->jobs, job);
    ask_allowance(job);
}

static void follow(struct driver *driver, const struct effect *effect)
{
    if (!effect->is_over) {
        add_job(driver, effect);
        return;
    }
    LIST_EACH (struct job, job, &driver->jobs) {
        if (job->effect.id == effect->id) {
            cancel(job, driver->state->turn.cursor != NULL);
            return;
        }
    }
}

void driver_step(struct driver *driver, struct input input)
{
    const struct node_settings *latest = &driver->node->settings;
    bool is_behind = driver->follows_reloads && driver->loan != latest->loan;
    if (is_behind)
        core_reconfigure(driver->core, latest->agents, latest->webhook);
    if (driver->output.splice.text && driver->listener.closing_splice)
        driver->listener.closing_splice(driver->listener.context);
    input.now_ms = clock_wall_ms();
    core_step(driver->core, &input, &driver->output);
    if (is_behind && core_agents(driver->core) == latest->agents) {
        loan_return(driver->loan);
        driver->loan = loan_take(latest->loan);
    }
    LIST_EACH (const struct effect, effect, &driver->output.effects)
        follow(driver, effect);
    list_free_all(&driver->output.effects);
}

int64_t driver_catch_up(struct driver *driver)
{
    int64_t now_ms = clock_wall_ms();
    int64_t deadline_ms = core_deadline_ms(driver->core);
    if (deadline_ms != CORE_NO_DEADLINE && deadline_ms <= now_ms) {
        size_t job_count = driver->jobs.count;
        driver_step(driver, (struct input){.kind = INPUT_TIME});
        /* An announcement has no record, so no commit's answer brings the caller back to it. */
        if (driver->jobs.count > job_count)
            return 0;
        deadline_ms = core_deadline_ms(driver->core);
    }
    return deadline_ms == CORE_NO_DEADLINE ? INT64_MAX : deadline_ms - now_ms;
}

void driver_leave(struct driver *driver)
{
    driver_step(driver, (struct input){.kind = INPUT_LEAVING});
    LIST_EACH (const struct job, job, &driver->jobs) {
        if (job->effect.asks_agent && !has_started(job)) {
            driver_step(driver, (struct input){INPUT_UNSENT, .effect_id = job->effect.id});
            return;
        }
    }
}

/* The step may end the job. */
static void report(struct job *job, bool is_output, struct input input)
{
    struct driver *driver = job->driver;
    input.effect_id = job->effect.id;
    if (core_splice(&input, &driver->output)) {
        driver->listener.streamed(driver->listener.context);
        return;
    }
    if (is_output && job->asked_ns) {
        struct metric_source source = {core_agent_name(driver->core),
                                       core_model_name(driver->core)};
        uint64_t delay_ns = uv_hrtime() - job->asked_ns;
        metrics_observe_for(source, METRIC_FIRST_TOKEN, (double)delay_ns / 1e9);
        activity_count_first_token(driver->node->activity, (int64_t)(delay_ns / 1000000));
        job->asked_ns = 0;
    }
    int64_t offset = driver->output.batch.position.offset;
    size_t job_count = driver->jobs.count;
    driver_step(driver, input);
    if (driver->output.batch.position.offset == offset && driver->jobs.count == job_count)
        driver->listener.streamed(driver->listener.context);
    else
        driver->listener.changed(driver->listener.context);
}

static void report_result(struct job *job, const char *failure, struct input input)
{
    struct driver *driver = job->driver;
    if (failure && job->label)
        log_warning("thread %s: %s failed: %s", driver->thread_id, job->label, failure);
    input.effect_id = job->effect.id;
    discard(job, false);
    driver_step(driver, input);
    driver->listener.changed(driver->listener.context);
}

static void on_model_output(void *context, const struct model_output *output)
{
    struct job *job = context;
    if (output->kind != MODEL_NOTICE)
        meter_count_output(&job->output, output->text);
    report(job, output->kind != MODEL_NOTICE,
           (struct input){INPUT_MODEL_OUTPUT, .model_output = output});
}

static void on_model_result(void *context, const struct model_result *result)
{
    struct job *job = context;
    meter_charge_model(job->meter, &result->usage);
    /* An answer that is cut short stands, but a summary does not. */
    bool has_failed = result->failed || (result->incomplete && !job->effect.asks_agent);
    report_result(job, has_failed ? result->error.message : NULL,
                  (struct input){INPUT_MODEL_RESULT, .model_result = result});
}

static void on_upstream_event(void *context, const cJSON *event)
{
    struct job *job = context;
    meter_count_output(&job->output, json_get_string(event, "delta"));
    meter_charge_upstream(job->meter, event);
    cJSON *redacted = credentials_redact_json(job->credentials, event);
    report(context, json_get(event, "delta"),
           (struct input){INPUT_UPSTREAM_EVENT, .upstream_event = redacted ? redacted : event});
    json_free(redacted);
}

static void on_upstream_delta(void *context, const struct event *delta)
{
    struct job *job = context;
    meter_count_output(&job->output, delta->text);
    struct event shown = *delta;
    char *redacted = credentials_redact_text(job->credentials, delta->text, false);
    shown.text = redacted ? redacted : delta->text;
    report(context, true, (struct input){INPUT_UPSTREAM_DELTA, .upstream_delta = &shown});
    free(redacted);
}

static void on_upstream_cursor(void *context, const struct upstream_cursor *cursor)
{
    report(context, false, (struct input){INPUT_UPSTREAM_CURSOR, .upstream_cursor = cursor});
}

static void on_upstream_result(void *context, const struct upstream_result *result)
{
    report_result(context, result->failed ? result->error.message : NULL,
                  (struct input){INPUT_UPSTREAM_RESULT, .upstream_result = result});
}

static void on_tool_result(void *context, const struct tool_result *given)
{
    struct tool_result result = *given;
    const struct job *job = context;
    char *redacted =
        credentials_redact_text(job->credentials, given->text, given->outcome != TOOL_SUCCEEDED);
    result.text = redacted ? redacted : given->text;
    report_result(context, result.outcome == TOOL_SUCCEEDED ? NULL : result.text,
                  (struct input){INPUT_TOOL_RESULT, .tool_result = &result});
    free(redacted);
}

static struct caller open_caller(struct job *job, const struct effect_request *request)
{
    job->credentials = credentials_open(
        request->credentials, job->driver->node->settings.encryption_keys, request->owner);
    return (struct caller){request->owner, request->tenant, request->traceparent, job->credentials};
}

static void start_upstream(struct job *job, struct effect_request *request)
{
    const struct node *node = job->driver->node;
    char id_prefix[RANDOM_TOKEN_BYTES];
    random_token(id_prefix);
    struct upstream_run run = {request->thread_id, open_caller(job, request),
                               request->upstream_thread_id, request->run_id};
    job->upstream_call =
        upstream_start(request->upstream, node->loop, node->http,
                       &(struct upstream_request){&request->body, id_prefix, run, request->cursor,
                                                  &request->pieces},
                       (struct upstream_listener){on_upstream_event, on_upstream_delta,
                                                  on_upstream_cursor, on_upstream_result, job});
}

static void start_tool(struct job *job, struct effect_request *request)
{
    const struct node *node = job->driver->node;
    job->tool_attempt =
        tool_start(request->tool ? request->tool : node->signal_sender, node->loop, node->http,
                   &(struct tool_request){buffer_string(&request->body), request->idempotency_key,
                                          request->thread_id, open_caller(job, request),
                                          request->remote_name, request->resource_id},
                   on_tool_result, job);
}

static void start(struct job *job)
{
    struct node *node = job->driver->node;
    struct effect_request request;
    core_make_request(job->driver->core, job->effect.id, &request);
    job->loan = loan_take(job->driver->loan);
    job->label = request.label.length ? buffer_take(&request.label) : NULL;
    job->asked_ns = job->effect.asks_agent && !request.cursor.event_id ? uv_hrtime() : 0;
    if (request.model || request.upstream)
        job->meter = meter_start(node, job->driver->state->turn.agent, &request);
    if (request.model)
        job->model_call =
            model_start(request.model, node->loop, node->http, &request.prompt,
                        (struct model_listener){on_model_output, on_model_result, job});
    else if (request.upstream)
        start_upstream(job, &request);
    else if (request.refusal)
        job->tool_attempt =
            settled_attempt_refuse(node->loop, request.refusal, on_tool_result, job);
    else
        start_tool(job, &request);
    effect_request_free(&request);
}

void driver_start_effects(struct driver *driver, int64_t stored_offset)
{
    struct node *node = driver->node;
    struct error error;
    LIST_EACH (struct job, job, &driver->jobs) {
        if (has_started(job) || job->allowance || job->effect.intent_offset > stored_offset)
            continue;
        if (job->effect.asks_agent &&
            !meter_check_room(node, state_acting_tenant(driver->state), &error)) {
            job->has_waited = true;
            if (list_index(&node->starved, driver) == SIZE_MAX)
                list_append(&node->starved, driver);
        } else if (!job->has_waited || !ask_allowance(job)) {
            start(job);
        }
    }
}

void driver_pause_reading(struct driver *driver, bool paused)
{
    LIST_EACH (const struct job, job, &driver->jobs) {
        if (job->model_call)
            model_pause(job->model_call, paused);
        else if (job->upstream_call)
            upstream_pause(job->upstream_call, paused);
    }
}

bool driver_has_effects(const struct driver *driver)
{
    return driver->jobs.count > 0;
}

bool driver_has_intent_after(const struct driver *driver, int64_t stored_offset)
{
    LIST_EACH (const struct job, job, &driver->jobs) {
        if (job->effect.may_act && job->effect.intent_offset > stored_offset)
            return true;
    }
    return false;
}
