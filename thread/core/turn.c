/* The agent loop: from the queue to the model, to its calls and back, until nothing can move. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/agent/plan/compose.h"

enum {
    DEBOUNCE_PERIODS_MAX = 10 /* after which a turn starts however many messages still come */
};

static void end_turn(struct core *core, enum turn_status status, const char *code,
                     const char *message, bool holds_queue)
{
    core_close_items(core);
    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "outcome", outcome_status_name(status));
    json_set_string(payload, "code", code);
    json_set_string(payload, "message", message);
    const struct turn *turn = &core->state->turn;
    json_set_string(payload, "agent", turn->agent);
    json_set_string(payload, "runId", list_last(&turn->run_ids));
    json_set_integer(payload, "steps", turn->steps);
    json_set_integer(payload, "durationMs", core->now_ms - turn->started_ms);
    if (holds_queue)
        json_set_boolean(payload, "holdsQueue", true);
    core_record(core, RECORD_TURN_ENDED, payload);
}

/* How many arrivals the next turn takes: the first that is not held, and those before it. */
static size_t count_ready(const struct state *state)
{
    for (size_t index = 0; index < state->queue.count; index++) {
        const struct arrival *arrival = state->queue.items[index];
        if (!arrival->held)
            return index + 1;
    }
    return 0;
}

void turn_complete(struct core *core)
{
    const cJSON *cut = core->state->turn.cut;
    end_turn(core, cut ? TURN_INCOMPLETE : TURN_COMPLETED, json_get_string(cut, "code"),
             json_get_string(cut, "message"), false);
}

static bool is_steered(const struct state *state)
{
    LIST_EACH (const struct arrival, arrival, &state->queue) {
        if (arrival->steers && !arrival->held)
            return true;
    }
    return false;
}

void turn_conclude(struct core *core)
{
    const struct agent *agent = core_agent(core);
    if (core->state->turn.is_closing)
        end_turn(core, TURN_CANCELLED, "stopped", TURN_STOPPED_MESSAGE, false);
    else if (!is_steered(core->state) || !agent || core->state->turn.steps >= agent->steps_max)
        turn_complete(core);
}

void turn_fail(struct core *core, const struct error *error)
{
    if (core->state->turn.is_closing) {
        turn_conclude(core);
        return;
    }
    end_turn(core, TURN_FAILED, error->code, error->message, false);
    /* Runs go on into the next turn, so they will not end in this error. */
    if (count_ready(core->state))
        core_notice(core, error->code, error->message);
}

static void stop_work(struct core *core, const char *code, const char *message)
{
    const struct turn *turn = &core->state->turn;
    cJSON *cut = outcome_describe(TURN_CANCELLED, code, message);
    if (turn->model.running_offset && turn->upstream_run_id)
        upstream_cut(core, cut);
    else if (turn->model.running_offset)
        answer_cut(core, cut);
    json_free(cut);
    children_stop(core);
    calls_cancel(core, message);
    if (turn->upstream_run_id)
        upstream_close_calls(core, message);
}

void turn_cancel(struct core *core, const char *code, const char *message, bool holds_queue)
{
    stop_work(core, code, message);
    end_turn(core, TURN_CANCELLED, code, message, holds_queue);
}

void core_fail_turn(struct core *core, const struct error *error, int64_t now_ms)
{
    core->now_ms = now_ms;
    stop_work(core, error->code, error->message);
    turn_fail(core, error);
    turn_advance(core);
}

void turn_stop(struct core *core, bool wants_summary)
{
    const struct agent *agent = core_agent(core);
    const struct turn *turn = &core->state->turn;
    children_stop_again(core);
    if (state_turn_status(core->state) != TURN_OPEN)
        return;
    if (!wants_summary || !agent || agent->upstream || agent->plan || turn->plan ||
        turn->is_closing) {
        turn_cancel(core, "stopped", TURN_STOPPED_MESSAGE, true);
        return;
    }
    stop_work(core, "stopped", TURN_STOPPED_MESSAGE);
    core_close_items(core);
    core_record(core, RECORD_TURN_CLOSING, cJSON_CreateObject());
}

static bool start_turn(struct core *core)
{
    size_t count = count_ready(core->state);
    if (count == 0)
        return false;
    const struct arrival *arrival = core->state->queue.items[count - 1], *next;
    const struct agent *agent = agent_find(core->agents, arrival->agent);
    while (agent && agent->debounce_ms && (next = list_at(&core->state->queue, count)) &&
           text_equal(next->agent, arrival->agent))
        count++;
    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "agent", arrival->agent);
    json_set_integer(payload, "arrivals", (int64_t)count);
    json_set_integer(payload, "startedAtMs", core->now_ms);
    core_record(core, RECORD_TURN_STARTED, payload);
    return true;
}

int64_t turn_deadline_ms(const struct core *core)
{
    const struct turn *turn = &core->state->turn;
    const struct agent *agent = turn->has_asked || turn->is_closing ? NULL : core_agent(core);
    if (!agent || !agent->debounce_ms)
        return CORE_NO_DEADLINE;
    int64_t quiet_ms = core->state->queued_ms + agent->debounce_ms;
    int64_t latest_ms = turn->started_ms + DEBOUNCE_PERIODS_MAX * agent->debounce_ms;
    int64_t deadline_ms = quiet_ms < latest_ms ? quiet_ms : latest_ms;
    return deadline_ms > core->now_ms ? deadline_ms : CORE_NO_DEADLINE;
}

/* Returns true once all that goes into the next model call is there. */
static bool prepare(struct core *core, const struct agent *agent)
{
    const struct turn *turn = &core->state->turn;
    if (turn->is_closing)
        return true;
    if (is_steered(core->state) && !(agent->upstream && turn->has_asked))
        core_record(core, RECORD_TURN_STEERED, cJSON_CreateObject());
    bool is_listed = catalogs_prepare(core);
    bool is_compact = compaction_prepare(core);
    return is_listed && is_compact && turn_deadline_ms(core) == CORE_NO_DEADLINE;
}

static void ask_model(struct core *core)
{
    const struct turn *turn = &core->state->turn;
    const struct agent *agent = core_agent(core);
    struct error error;
    if (turn->model.running_offset)
        return;
    if (!agent || (agent->plan && (turn->has_asked || turn->is_closing))) {
        error_set(&error, "unknown_agent", "the agent %s is no longer configured", turn->agent);
        turn_fail(core, &error);
    } else if (!agent->upstream && !turn->is_closing && turn->steps >= agent->steps_max) {
        error_set(&error, "max_steps", "the turn reached its limit of %d model answers (maxSteps)",
                  agent->steps_max);
        core_notice(core, error.code, error.message);
        turn_cancel(core, error.code, error.message, false);
    } else if (turn->model.next_ms <= core->now_ms && !core->paused && prepare(core, agent)) {
        if (agent->plan)
            core_record(core, RECORD_PLAN_STARTED, plan_to_json(agent->plan));
        else
            (agent->upstream ? upstream_begin : answer_start)(core);
    }
}

/* Returns true if the turn has work running or timed, and false if it has ended or needs an answer
 * from outside. */
static bool advance_open_turn(struct core *core)
{
    const struct state *state = core->state;
    if (core_needs_history(core))
        return true;
    if (state->turn.withheld)
        review_advance(core);
    if (state_turn_status(state) != TURN_OPEN)
        return false;
    if (state->turn.withheld)
        return !state_has_open_interrupt(state);
    calls_advance(core);
    /* An upstream agent that has interrupted hears back once its interrupts are answered, with the
     * results that the client has sent by then. */
    bool waits = state_has_questions(state)
                     ? state_has_open_interrupt(state)
                     : state_count_calls(state, CALL_FINISHED) < state->turn.calls.count;
    if (waits)
        return calls_can_move(core);
    if (!state->turn.plan)
        ask_model(core);
    if (state->turn.plan)
        stages_advance(core);
    return state_turn_status(state) == TURN_OPEN && (!state->turn.plan || children_can_move(state));
}

static void advance_turns(struct core *core)
{
    const struct state *state = core->state;
    do {
        if (state_turn_status(state) == TURN_OPEN && advance_open_turn(core))
            return;
    } while (state_turn_status(state) != TURN_OPEN && start_turn(core));
    if (children_are_stopping(state))
        return;
    cJSON *payload = cJSON_CreateObject();
    json_set_integer(payload, "atMs", core->now_ms);
    core_record(core, RECORD_RESTED, payload);
}

void turn_advance(struct core *core)
{
    if (core->state->awake)
        advance_turns(core);
    resources_tidy(core);
    parent_report(core);
    if (!core_needs_history(core))
        outbox_send(core);
}
