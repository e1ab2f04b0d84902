#include "core/core.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/shared_buffer.h"
#include "base/text.h"
#include "core/agent/overrides.h"
#include "core/internal.h"
#include "core/need.h"
#include "core/state/forwarded.h"
#include "core/state/wait.h"
#include "core/trace/attribution.h"

struct core *core_create(struct state *state, struct core_settings settings)
{
    struct core *core = memory_allocate(sizeof *core);
    struct wait earliest;
    core->state = state;
    core->thread_id = settings.thread_id;
    core->token = settings.token;
    core->agents = settings.agents;
    core->webhook = settings.webhook;
    core_reconfigure(core, settings.agents, settings.webhook);
    core->signal_depth = core->turn_depth = state->causation_depth;
    /* The root keeps the deadlines of its members' approvals, and is due only once it has heard of
     * one. Format 1 has journals in which it never did. */
    core->reminds_parent = wait_find_earliest(state, &earliest);
    core_choose_agent(core);
    core->tracer = tracer_create(core->thread_id, state, core->agent, settings.tracing);
    return core;
}

void core_reconfigure(struct core *core, const struct list *agents, const struct tool *webhook)
{
    core->latest_agents = agents;
    core->latest_webhook = webhook;
}

const struct list *core_agents(const struct core *core)
{
    return core->agents;
}

const char *core_agent_name(const struct core *core)
{
    return core->state->turn.agent;
}

const char *core_model_name(const struct core *core)
{
    return attribution_model(core->state, core->agent);
}

static void free_kept(struct core *core)
{
    LIST_EACH (cJSON, json, &core->kept_json)
        json_free(json);
    list_free(&core->kept_json);
    list_free_all(&core->kept_texts);
}

void core_free(struct core *core)
{
    answer_forget(core);
    upstream_forget(core);
    announce_forget(core);
    tracer_free(core->tracer);
    overrides_release(&core->overridden);
    buffer_free(&core->summary_text);
    list_free_all(&core->running_offsets);
    free_kept(core);
    free(core);
}

/* A recovery may end other attempts, so each search starts afresh. */
static bool find_orphan(const struct core *core, struct attempt *attempt)
{
    for (size_t index = 0; state_attempt_at(core->state, index, attempt); index++) {
        bool is_orphan = attempt->attempts->running_offset > 0;
        LIST_EACH (const int64_t, offset, &core->running_offsets)
            is_orphan &= *offset != attempt->attempts->running_offset;
        if (is_orphan)
            return true;
    }
    return false;
}

static void recover(struct core *core)
{
    struct attempt attempt;
    while (find_orphan(core, &attempt)) {
        if (attempt.call)
            calls_recover(core, attempt.call);
        else if (attempt.task)
            tasks_recover(core, attempt.task);
        else
            turn_agent_kind(core->state)->recover(core);
    }
}

static void withdraw(struct core *core)
{
    /* An earlier holder did send it, and what is withdrawn would be sent again. */
    if (core->state->turn.cursor) {
        core_end_effect(core, core->state->turn.model.running_offset);
        return;
    }
    core_close_items(core);
    core_record(core, &(struct record){RECORD_MODEL_FAILED,
                                       .model_failed = {.code = "withdrawn", .unsent = true}});
}

/* An upstream agent acts on an approval only in the run that brings it, so a turn may have one such
 * run past a budget. The answers to its next interrupts fail as if it could not be reached, which
 * opens them again. */
static void overdraw(struct core *core, const struct error *error)
{
    const struct turn *turn = &core->state->turn;
    struct upstream_result refusal = {
        .failed = true, .retry_after_ms = RETRY_NONE, .error = *error};
    if (!turn->overdrawn_step)
        core_record(core, &(struct record){.type = RECORD_BUDGET_OVERDRAWN});
    else if (turn->overdrawn_step != turn->steps + 1)
        upstream_agent.take(core,
                            &(struct input){INPUT_UPSTREAM_RESULT, .upstream_result = &refusal});
}

static void take_over_budget(struct core *core, const struct error *error)
{
    const struct turn *turn = &core->state->turn;
    if (turn->model.running_offset && turn->upstream_run_id && state_has_questions(core->state)) {
        overdraw(core, error);
        return;
    }
    if (turn->model.running_offset)
        withdraw(core);
    if (turn->is_closing)
        turn_stop(core, false);
    else
        turn_abandon(core, error);
}

/* Returns whether the effect has ended. Until then, nothing else can move. */
static bool take_news(struct core *core, const struct input *input)
{
    struct attempt attempt;
    if (input->effect_id == core->announcement.effect_id) {
        announce_take_result(core, input->tool_result);
        return true;
    }
    bool is_running = state_find_running(core->state, input->effect_id, &attempt);
    assert(is_running);
    (void)is_running;
    if (input->kind == INPUT_UNSENT)
        withdraw(core);
    else if (attempt.call)
        calls_take_result(core, attempt.call, input->tool_result);
    else if (attempt.task)
        tasks_take(core, attempt.task, input);
    else
        turn_agent_kind(core->state)->take(core, input);
    return !state_find_running(core->state, input->effect_id, &attempt);
}

static void take(struct core *core, const struct input *input)
{
    switch (input->kind) {
    case INPUT_TAKEOVER:
        recover(core);
        break;
    case INPUT_TIME:
        break;
    case INPUT_SILENCE:
        turn_advance(core);
        expiry_after_silence(core, input->heard_ms);
        return;
    case INPUT_SIGNAL:
        turn_advance(core);
        admit_signal(core, input->ticket, input->signal);
        break;
    case INPUT_HISTORY_LOST:
        if (input->ticket)
            admit_refusal(core, input->ticket, input->error);
        else
            turn_abandon(core, input->error);
        break;
    case INPUT_OVER_BUDGET:
        take_over_budget(core, input->error);
        break;
    case INPUT_LEAVING:
        core->paused = true;
        upstream_hand_over(core);
        return;
    default:
        if (!take_news(core, input))
            return;
    }
    turn_advance(core);
}

static void end_effects(struct core *core)
{
    struct attempt attempt;
    for (size_t index = core->running_offsets.count; index-- > 0;) {
        const int64_t *offset = core->running_offsets.items[index];
        if (!state_find_running(core->state, *offset, &attempt))
            core_end_effect(core, *offset);
    }
}

static void close_splice(struct core *core)
{
    struct splice *splice = &core->output->splice;
    if (splice->text && core->output->spliced.kind == INPUT_MODEL_OUTPUT)
        core->model.bytes += splice->text_bytes;
    else if (splice->text)
        core->upstream.bytes += splice->line_bytes;
    splice->text = NULL;
    core->output->batch.is_spliced = false;
}

bool core_splice(const struct input *input, struct core_output *output)
{
    const struct spliced_input *spliced = &output->spliced;
    if (!output->splice.text || input->effect_id != spliced->effect_id)
        return false;
    if (input->kind == INPUT_UPSTREAM_CURSOR)
        return upstream_splice_cursor(output, input->upstream_cursor);
    if (input->kind != spliced->kind)
        return false;
    if (input->kind == INPUT_UPSTREAM_DELTA) {
        const struct event *delta = input->upstream_delta;
        return delta->type == output->splice.type && text_equal(delta->id, output->splice.id) &&
               delta->text[0] &&
               splice_add(&output->splice, &output->batch, delta->text, delta->timestamp);
    }
    const struct model_output *given = input->model_output;
    return given->kind == spliced->output_kind && given->call == spliced->call && given->text[0] &&
           splice_add(&output->splice, &output->batch, given->text, 0);
}

void core_step(struct core *core, const struct input *input, struct core_output *output)
{
    int64_t offset_before = core->state->offset;
    assert(output->batch.position.offset == offset_before);
    core->output = output;
    core->input = input;
    core->now_ms = input->now_ms;
    close_splice(core);
    take(core, input);
    if (core->state->offset != offset_before)
        end_effects(core);
    announce_advance(core);
    free_kept(core);
    core->output = NULL;
}

bool core_needs_history(const struct core *core)
{
    return turn_needs_history(core);
}

bool core_can_act(const struct core *core)
{
    return need_is_met_for_turn(core->state, core->agent);
}

int64_t core_expiry_ms(const struct core *core)
{
    struct wait wait;
    bool keeps_time = !core->paused && !core->state->family.parent.id;
    return keeps_time && wait_find_earliest(core->state, &wait) ? wait.deadline_ms
                                                                : CORE_NO_DEADLINE;
}

static int64_t earlier(int64_t left_ms, int64_t right_ms)
{
    return left_ms == CORE_NO_DEADLINE || (right_ms != CORE_NO_DEADLINE && right_ms < left_ms)
               ? right_ms
               : left_ms;
}

/* The agent's next attempt also waits for the stop of its last. */
static bool awaits_retry(const struct state *state, const struct attempt *attempt)
{
    if (attempt->attempts->count == 0 || attempt->attempts->running_offset)
        return false;
    return attempt->task ||
           (state_turn_status(state) == TURN_OPEN &&
            (attempt->call ? attempt->call->status == CALL_ALLOWED : !json_first(state->stops)));
}

int64_t core_deadline_ms(const struct core *core)
{
    bool is_open = state_turn_status(core->state) == TURN_OPEN;
    int64_t deadline_ms = CORE_NO_DEADLINE;
    if (core->paused || turn_needs_history(core))
        return deadline_ms;
    struct attempt attempt;
    for (size_t index = 0; state_attempt_at(core->state, index, &attempt); index++) {
        if (awaits_retry(core->state, &attempt))
            deadline_ms = earlier(deadline_ms, attempt.attempts->next_ms);
    }
    if (!is_open)
        return deadline_ms;
    deadline_ms = earlier(deadline_ms, announce_deadline_ms(core));
    deadline_ms = earlier(deadline_ms, turn_deadline_ms(core));
    return earlier(deadline_ms, core_expiry_ms(core));
}

void core_make_request(struct core *core, int64_t effect_id, struct effect_request *request)
{
    const struct state *state = core->state;
    struct attempt attempt;
    *request = (struct effect_request){.thread_id = family_root_id(&state->family, core->thread_id),
                                       .owner = state->owner,
                                       .tenant = state_acting_tenant(state),
                                       .credentials = forwarded_credentials(state),
                                       .traceparent = tracer_traceparent(core->tracer, effect_id)};
    if (!state_find_running(state, effect_id, &attempt))
        announce_make_request(core, request);
    else if (attempt.call)
        calls_make_request(core, attempt.call, request);
    else if (attempt.task)
        tasks_make_request(core, attempt.task, request);
    else
        turn_agent_kind(state)->make_request(core, request);
    request->prompt.traceparent = request->traceparent;
    if (request->model)
        tracer_note_prompt(core->tracer, effect_id, &request->prompt);
}

void effect_request_free(struct effect_request *request)
{
    prompt_free(&request->prompt);
    shared_buffer_list_free(&request->pieces);
    buffer_free(&request->body);
    buffer_free(&request->label);
}
