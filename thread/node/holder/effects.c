#include "node/holder/effects.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/metrics.h"
#include "base/random.h"
#include "core/agent/agent.h"
#include "core/agent/model/toolbox.h"
#include "core/agent/upstream/upstream_input.h"
#include "effect/model/model.h"
#include "effect/tool/tool.h"
#include "effect/upstream/upstream.h"

struct effects {
    struct node *node;
    const char *thread_id;
    struct core *core;
    const struct state *state;
    void (*changed)(void *context);
    void *context;
    struct list running;    /* struct effect */
    int64_t started_offset; /* every attempt of a call or task up to this record has been started */
    int64_t model_offset;   /* and of a model, which may have to wait for a place */
};

struct effect {
    struct effects *effects;
    int64_t offset;
    struct model_call *model_call; /* one of these three */
    struct upstream_call *upstream_call;
    struct tool_attempt *tool_attempt;
    char *call_id; /* of a tool attempt, unless that is a task or an announcement */
    bool is_task;
    struct buffer text; /* what a model has written for a task */
    uint64_t asked_ns;  /* until the first output */
};

struct effects *effects_create(struct node *node, const char *thread_id, struct core *core,
                               const struct state *state, void (*changed)(void *context),
                               void *context)
{
    struct effects *effects = memory_allocate(sizeof *effects);
    *effects = (struct effects){node, thread_id, core, state, changed, .context = context};
    return effects;
}

static struct effect *add(struct effects *effects, int64_t offset, const char *call_id)
{
    struct effect *effect = memory_allocate(sizeof *effect);
    *effect = (struct effect){effects, offset, .call_id = memory_copy_string(call_id),
                              .asked_ns = uv_hrtime()};
    list_append(&effects->running, effect);
    return effect;
}

static void count_model_calls(struct node *node, int change)
{
    node->model_call_count += change;
    metrics_add(METRIC_MODEL_CALLS, NULL, change);
    while (change < 0 && node->starved.count) {
        const struct effects *effects = list_remove_at(&node->starved, 0);
        effects->changed(effects->context);
    }
}

static void note_output(struct effect *effect)
{
    if (effect->asked_ns)
        metrics_observe(METRIC_FIRST_TOKEN, (double)(uv_hrtime() - effect->asked_ns) / 1e9);
    effect->asked_ns = 0;
}

static void discard(struct effect *effect)
{
    if (!effect->tool_attempt)
        count_model_calls(effect->effects->node, -1);
    list_remove(&effect->effects->running, effect);
    free(effect->call_id);
    buffer_free(&effect->text);
    free(effect);
}

static void cancel(struct effect *effect)
{
    if (effect->model_call)
        model_cancel(effect->model_call);
    else if (effect->upstream_call)
        upstream_cancel(effect->upstream_call);
    else
        tool_cancel(effect->tool_attempt);
    discard(effect);
}

void effects_cancel_all(struct effects *effects)
{
    list_remove(&effects->node->starved, effects);
    while (effects->running.count)
        cancel(list_last(&effects->running));
}

void effects_withdraw(struct effects *effects)
{
    if (effects->state->turn.model.running_offset > effects->model_offset)
        core_withdraw(effects->core);
}

void effects_pause(struct effects *effects, bool paused)
{
    LIST_EACH (const struct effect, effect, &effects->running) {
        if (effect->model_call)
            model_pause(effect->model_call, paused);
        else if (effect->upstream_call)
            upstream_pause(effect->upstream_call, paused);
    }
}

bool effects_is_busy(const struct effects *effects)
{
    return effects->running.count > 0;
}

void effects_free(struct effects *effects)
{
    effects_cancel_all(effects);
    list_free(&effects->running);
    free(effects);
}

static const struct task *task_of(const struct effect *effect)
{
    LIST_EACH (const struct task, task, &effect->effects->state->tasks) {
        if (task->attempts.running_offset == effect->offset)
            return task;
    }
    return NULL;
}

static bool is_wanted(const struct effect *effect)
{
    const struct state *state = effect->effects->state;
    if (effect->is_task)
        return task_of(effect) != NULL;
    if (!effect->tool_attempt)
        return state->turn.model.running_offset == effect->offset;
    if (!effect->call_id)
        return true;
    const struct call *call = state_find_call(state, effect->call_id);
    return call && call->attempts.running_offset == effect->offset;
}

void effects_cancel_stale(struct effects *effects)
{
    for (size_t index = effects->running.count; index-- > 0;) {
        if (!is_wanted(effects->running.items[index]))
            cancel(effects->running.items[index]);
    }
}

static void reported(struct effects *effects)
{
    effects_cancel_stale(effects);
    effects->changed(effects->context);
}

static void on_model_output(void *context, const struct model_output *output)
{
    struct effects *effects = ((struct effect *)context)->effects;
    if (output->kind != MODEL_NOTICE)
        note_output(context);
    core_model_output(effects->core, output, clock_wall_ms());
    reported(effects);
}

static void on_model_finished(void *context, const struct model_result *result)
{
    struct effect *effect = context;
    struct effects *effects = effect->effects;
    if (result->failed)
        log_warning("thread %s: the model failed: %s", effects->thread_id, result->error.message);
    core_model_finished(effects->core, result, clock_wall_ms());
    discard(effect);
    reported(effects);
}

static void on_upstream_event(void *context, const cJSON *event)
{
    struct effects *effects = ((struct effect *)context)->effects;
    if (json_get(event, "delta"))
        note_output(context);
    core_upstream_event(effects->core, event, clock_wall_ms());
    reported(effects);
}

static void on_upstream_finished(void *context, const struct upstream_result *result)
{
    struct effect *effect = context;
    struct effects *effects = effect->effects;
    if (result->failed)
        log_warning("thread %s: the agent failed: %s", effects->thread_id, result->error.message);
    core_upstream_finished(effects->core, result, clock_wall_ms());
    discard(effect);
    reported(effects);
}

static void on_tool_finished(void *context, const struct tool_result *result)
{
    struct effect *effect = context;
    struct effects *effects = effect->effects;
    core_tool_finished(effects->core, effect->call_id, result, clock_wall_ms());
    discard(effect);
    reported(effects);
}

static void start_model(struct effects *effects, const struct agent *agent)
{
    struct effect *effect = add(effects, effects->state->turn.model.running_offset, NULL);
    struct prompt prompt;
    prompt_build(&prompt, effects->state, agent);
    effect->model_call =
        model_start(agent_model_at(agent, effects->state->turn.fallback_depth)->client,
                    effects->node->loop, effects->node->http, &prompt,
                    (struct model_listener){on_model_output, on_model_finished, effect});
    prompt_free(&prompt);
}

static void start_upstream(struct effects *effects, const struct agent *agent)
{
    struct effect *effect = add(effects, effects->state->turn.model.running_offset, NULL);
    struct buffer input = {0};
    char id_prefix[RANDOM_TOKEN_BYTES];
    upstream_input_write(&input, effects->state, effects->thread_id);
    core_upstream_sent(effects->core, input.length);
    random_token(id_prefix);
    struct upstream_request request = {&input, id_prefix,
                                       family_root_id(&effects->state->family, effects->thread_id),
                                       effects->state->owner, effects->state->turn.traceparent};
    effect->upstream_call =
        upstream_start(agent->upstream, effects->node->loop, effects->node->http, &request,
                       (struct upstream_listener){on_upstream_event, on_upstream_finished, effect});
    buffer_free(&input);
}

static void start_tool(struct effects *effects, const struct agent *agent, const struct call *call)
{
    struct effect *effect = add(effects, call->attempts.running_offset, call->id);
    const struct tool_call *asked = transcript_find_call(&effects->state->transcript, call->id);
    struct toolbox_tool tool;
    toolbox_find(&tool, effects->state, agent, asked->name);
    char *subject = tool.policy->resource ? toolbox_subject(agent, tool.policy->resource) : NULL;
    const struct resource *resource = state_find_resource(effects->state, subject);
    struct tool_request request = {core_call_arguments(asked),
                                   call->idempotency_key,
                                   family_root_id(&effects->state->family, effects->thread_id),
                                   effects->state->owner,
                                   effects->state->turn.traceparent,
                                   json_get_string(tool.listing, "remoteName"),
                                   resource ? resource->id : NULL};
    effect->tool_attempt = tool_start(tool.tool, effects->node->loop, effects->node->http, &request,
                                      on_tool_finished, effect);
    free(subject);
}

static void finish_task(struct effect *effect, const struct tool_result *result,
                        const struct usage *usage)
{
    struct effects *effects = effect->effects;
    const struct task *task = task_of(effect);
    if (result->outcome != TOOL_SUCCEEDED)
        log_warning("thread %s: the task %s:%s failed: %s", effects->thread_id,
                    task_kind_name(task->kind), task->subject, result->text);
    core_task_finished(effects->core, task, result, usage, clock_wall_ms());
    discard(effect);
    reported(effects);
}

static void on_task_finished(void *context, const struct tool_result *result)
{
    finish_task(context, result, NULL);
}

static void on_summary_output(void *context, const struct model_output *output)
{
    struct effect *effect = context;
    if (output->kind == MODEL_TEXT && effect->text.length < CORE_ANSWER_BYTES_MAX)
        buffer_append_string(&effect->text, output->text);
}

static void on_summary_finished(void *context, const struct model_result *answer)
{
    struct effect *effect = context;
    struct tool_result result = {TOOL_SUCCEEDED, buffer_string(&effect->text), RETRY_NONE};
    if (answer->failed)
        result = (struct tool_result){answer->retryable ? TOOL_FAILED : TOOL_REFUSED,
                                      answer->error.message, answer->retry_after_ms};
    else if (answer->incomplete) /* half a summary would lose the rest for good */
        result = (struct tool_result){TOOL_REFUSED, answer->error.message, RETRY_NONE};
    if (answer->overflowed)
        result.outcome = TOOL_TOO_LARGE;
    finish_task(effect, &result, &answer->usage);
}

static void start_task(struct effects *effects, const struct task *task)
{
    struct node *node = effects->node;
    struct effect *effect = add(effects, task->attempts.running_offset, NULL);
    struct task_call call;
    char *body = core_task_call(effects->core, task, effects->thread_id, &call);
    effect->is_task = true;
    if (!call.model) {
        const char *root_id = family_root_id(&effects->state->family, effects->thread_id);
        struct tool_request request = {body,
                                       task->idempotency_key,
                                       call.tool ? root_id : call.recipient_id,
                                       effects->state->owner,
                                       effects->state->turn.traceparent,
                                       .resource_id = call.resource_id};
        effect->tool_attempt = tool_start(call.tool ? call.tool : node->signal_sender, node->loop,
                                          node->http, &request, on_task_finished, effect);
    } else {
        struct prompt prompt;
        prompt_build_summary(&prompt, effects->state, core_agent(effects->core), task->subject);
        count_model_calls(node, 1);
        effect->model_call =
            model_start(call.model->client, node->loop, node->http, &prompt,
                        (struct model_listener){on_summary_output, on_summary_finished, effect});
        prompt_free(&prompt);
    }
    free(body);
}

static void on_announced(void *context, const struct tool_result *result)
{
    struct effect *effect = context;
    struct effects *effects = effect->effects;
    if (result->outcome != TOOL_SUCCEEDED)
        log_warning("thread %s: the webhook failed: %s", effects->thread_id, result->text);
    core_announce_finished(effects->core, result, clock_wall_ms());
    discard(effect);
    reported(effects);
}

static void start_announcement(struct effects *effects)
{
    const struct node *node = effects->node;
    char *key;
    char *body = core_announce(effects->core, effects->thread_id, clock_wall_ms(), &key);
    if (!body)
        return;
    struct effect *effect = add(effects, 0, NULL);
    struct tool_request request = {body, key, effects->thread_id, effects->state->owner,
                                   .traceparent = effects->state->turn.traceparent};
    effect->tool_attempt =
        tool_start(node->settings.webhook, node->loop, node->http, &request, on_announced, effect);
    free(body);
    free(key);
}

static bool take_place(struct effects *effects)
{
    struct node *node = effects->node;
    if (node->model_call_count < limits.model_calls) {
        count_model_calls(node, 1);
        return true;
    }
    if (list_index(&node->starved, effects) == SIZE_MAX)
        list_append(&node->starved, effects);
    return false;
}

static bool is_new(const struct attempts *attempts, int64_t started_offset, int64_t stored_offset)
{
    return attempts->running_offset > started_offset && attempts->running_offset <= stored_offset;
}

void effects_start(struct effects *effects, int64_t stored_offset)
{
    if (effects->state->interrupt_offset <= stored_offset)
        start_announcement(effects);
    const struct turn *turn = &effects->state->turn;
    const struct agent *agent = core_agent(effects->core);
    if (is_new(&turn->model, effects->model_offset, stored_offset) && take_place(effects)) {
        effects->model_offset = turn->model.running_offset;
        (agent->upstream ? start_upstream : start_model)(effects, agent);
    }
    LIST_EACH (const struct call, call, &turn->calls) {
        if (is_new(&call->attempts, effects->started_offset, stored_offset))
            start_tool(effects, agent, call);
    }
    LIST_EACH (const struct task, task, &effects->state->tasks) {
        if (is_new(&task->attempts, effects->started_offset, stored_offset))
            start_task(effects, task);
    }
    effects->started_offset = stored_offset;
}
