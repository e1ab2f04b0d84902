/* The ways in which a turn ends. */
#include "core/internal.h"

void turn_end(struct core *core, enum turn_status status, const char *code, const char *message,
              bool holds_queue)
{
    const struct turn *turn = &core->state->turn;
    core_close_items(core);
    core_record(core,
                &(struct record){RECORD_TURN_ENDED,
                                 .turn_ended = {.outcome = outcome_status_name(status),
                                                .code = code,
                                                .message = message,
                                                .agent = turn->agent,
                                                .run_id = list_last(&turn->run_ids),
                                                .steps = turn->steps,
                                                .duration_ms = core->now_ms - turn->started_ms,
                                                .holds_queue = holds_queue}});
}

/* How many arrivals the next turn takes: the first that is not held, and those before it. */
size_t turn_count_ready(const struct state *state)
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
    turn_end(core, cut ? TURN_INCOMPLETE : TURN_COMPLETED, json_get_string(cut, "code"),
             json_get_string(cut, "message"), false);
}

bool turn_is_steered(const struct state *state)
{
    LIST_EACH (const struct arrival, arrival, &state->queue) {
        if (arrival->steers && !arrival->held)
            return true;
    }
    return false;
}

void turn_conclude(struct core *core)
{
    const struct agent *agent = core->agent;
    if (core->state->turn.is_closing)
        turn_end(core, TURN_CANCELLED, "stopped", TURN_STOPPED_MESSAGE, false);
    else if (!turn_is_steered(core->state) || !agent || core->state->turn.steps >= agent->steps_max)
        turn_complete(core);
}

void turn_fail(struct core *core, const struct error *error)
{
    if (core->state->turn.is_closing) {
        turn_conclude(core);
        return;
    }
    turn_end(core, TURN_FAILED, error->code, error->message, false);
    /* Runs go on into the next turn, so they will not end in this error. */
    if (turn_count_ready(core->state))
        core_notice(core, error->code, error->message);
}
