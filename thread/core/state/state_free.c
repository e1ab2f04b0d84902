/* Letting go of the parts of a state. */
#include <stdlib.h>

#include "core/state/fold.h"
#include "core/state/forwarded.h"

void state_free_arrival(struct arrival *arrival)
{
    message_list_free(&arrival->messages);
    free(arrival->agent);
    free(arrival->run_id);
    free(arrival->parent_run_id);
    json_free(arrival->client);
    free(arrival->traceparent);
    free(arrival);
}

void state_clear_calls(struct turn *turn)
{
    LIST_EACH (struct call, call, &turn->calls) {
        free(call->id);
        json_free(call->interrupt);
        free(call->idempotency_key);
        free(call);
    }
    list_free(&turn->calls);
}

void state_clear_turn(struct turn *turn)
{
    state_clear_calls(turn);
    list_free_all(&turn->run_ids);
    free(turn->agent);
    json_free(turn->client);
    free(turn->traceparent);
    free(turn->parent_run_id);
    json_free(turn->result);
    json_free(turn->cut);
    json_free(turn->metadata);
    free(turn->upstream_run_id);
    plan_free(turn->plan);
    free(turn->answer_id);
    free(turn->reasoning_id);
    json_free(turn->listed);
    json_free(turn->tool_names);
    message_free(turn->withheld);
    fold_forget_rejections(turn);
    *turn = (struct turn){0};
}

void state_clear_questions(struct state *state)
{
    LIST_EACH (struct question, question, &state->questions) {
        json_free(question->interrupt);
        json_free(question->answer);
        free(question->stand_in_id);
        free(question);
    }
    list_free(&state->questions);
    state->answers_delivered = false;
    state->abandoned_turns = 0;
}

void state_free(struct state *state)
{
    transcript_free(&state->transcript);
    history_free(&state->history);
    LIST_EACH (struct arrival, arrival, &state->queue)
        state_free_arrival(arrival);
    list_free(&state->queue);
    state_clear_turn(&state->turn);
    json_free(state->client);
    forwarded_free(state);
    listing_free(&state->listing);
    free(state->owner);
    free(state->upstream_thread_id);
    table_free(&state->announced_ids);
    state_clear_questions(state);
    json_free(state->subagents);
    free(state->run_id);
    free(state->pause_id);
    json_free(state->run_usage);
    table_free(&state->subagent_ids);
    json_free(state->usage);
    fold_free_tasks(state);
    fold_free_events(state);
    fold_free_family(state);
    *state = (struct state){0};
}
