/* What the records of an agent's attempts and interrupts do to the state. One that
 * settles what events have streamed carries all of it, so the result is the same without them. */
#include <stdlib.h>

#include "agui/usage.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/agent/upstream/pause.h"
#include "core/state/fold.h"

enum {
    ABANDONED_TURNS_MAX = 2
};

void fold_start_attempt(struct attempts *attempts, const struct state *state, const cJSON *payload)
{
    if (attempts->count++ == 0)
        attempts->first_started_ms = json_get_integer(payload, "startedAtMs", 0);
    attempts->running_offset = state->offset;
}

void fold_fail_attempt(struct attempts *attempts, const cJSON *payload)
{
    attempts->running_offset = 0;
    attempts->next_ms = json_get_integer(payload, "retryAtMs", 0);
}

bool fold_model_started(struct state *state, const cJSON *payload)
{
    struct turn *turn = &state->turn;
    state_clear_calls(turn);
    fold_start_attempt(&turn->model, state, payload);
    turn->has_new_run = false;
    turn->has_asked = true;
    state->used_context_count = state->contexts.count;
    transcript_open_draft(&state->transcript);
    memory_replace_string(&turn->answer_id, json_get_string(payload, "messageId"));
    memory_replace_string(&turn->reasoning_id, json_get_string(payload, "reasoningId"));
    memory_replace_string(&turn->upstream_run_id, json_get_string(payload, "runId"));
    if (!turn->answer_id || !turn->reasoning_id)
        return turn->upstream_run_id != NULL;
    table_add(&state->history.message_ids, turn->answer_id);
    table_add(&state->history.message_ids, turn->reasoning_id);
    return true;
}

/* After the first `keeps` messages come the payload's, where an id stands for one that is
 * unchanged. */
static bool replace_tail(struct state *state, const cJSON *payload)
{
    struct list tail = {0};
    bool valid = true;
    JSON_EACH (json, json_get(payload, "messages")) {
        struct message *message = cJSON_IsString(json)
                                      ? transcript_find(&state->transcript, json->valuestring)
                                      : fold_take_message(state, json);
        if (message)
            list_append(&tail, message);
        valid &= message != NULL;
    }
    size_t keep_count = (size_t)json_get_integer(payload, "keeps", 0);
    transcript_replace_tail(&state->transcript, keep_count - state->transcript.unloaded_count,
                            &tail);
    list_free(&tail);
    return valid;
}

void fold_usage(struct state *state, const cJSON *payload)
{
    JSON_EACH (usage, json_get(payload, "usage")) {
        usage_add(&state->usage, usage);
        usage_add(&state->run_usage, usage);
        if (state->family.parent.id)
            usage_add(&state->family.parent.unreported_usage, usage);
    }
}

/* Only a client that holds the attempt's last message has followed it to its last state. */
static bool settle_shared_state(struct state *state, const cJSON *payload)
{
    const char *last_id = NULL;
    JSON_EACH (message, json_get(payload, "messages")) {
        if (text_is_among(json_get_string(message, "role"),
                          (const char *[]){"assistant", "tool", NULL}))
            last_id = json_get_string(message, "id");
    }
    bool is_valid = fold_shared_state(state, payload);
    if (last_id && (json_member(payload, "state") || json_get(payload, "statePatch")))
        versions_note_message(&state->history.versions, last_id);
    return is_valid;
}

/* The record takes the place of whatever the attempt streamed. */
static bool settle_attempt(struct state *state, const cJSON *payload)
{
    fold_usage(state, payload);
    JSON_EACH (id, json_get(payload, "subagents")) {
        if (cJSON_IsString(id))
            table_add(&state->subagent_ids, id->valuestring);
    }
    json_replace(&state->subagents, NULL);
    json_replace(&state->turn.metadata, json_get(payload, "metadata"));
    state->disordered |= state->queue.count > 0;
    if (json_get_boolean(payload, "retracts", false)) {
        state->update = UPDATE_SNAPSHOT;
        state->has_lost_messages = true;
    }
    if (json_get_boolean(payload, "reorders", false)) {
        state->update = UPDATE_REORDER;
        state->was_disordered = true;
    }

    transcript_discard_draft(&state->transcript);
    bool is_valid =
        json_get(payload, "keeps") ? replace_tail(state, payload) : fold_messages(state, payload);
    return is_valid && settle_shared_state(state, payload);
}

void fold_note_interrupt(struct state *state, const cJSON *interrupt)
{
    if (pause_values(interrupt))
        memory_replace_string(&state->pause_id, json_get_string(interrupt, "id"));
    state->interrupt_offset = state->offset;
    state->listing.changed_offset = state->offset;
    state->announcement = (struct attempts){0};
    /* A guard or a child may raise one while others are open. */
    if (state_count_calls(state, CALL_AWAITS_APPROVAL) + family_count_relays(&state->family) <= 1)
        table_free(&state->announced_ids);
}

bool fold_announced(struct state *state, const cJSON *payload)
{
    const char *id = json_get_string(payload, "interruptId");
    state->announcement = (struct attempts){0};
    if (id)
        table_add(&state->announced_ids, id);
    return id != NULL;
}

bool fold_announcement_failed(struct state *state, const cJSON *payload)
{
    state->announcement.count++;
    fold_fail_attempt(&state->announcement, payload);
    return true;
}

/* Makes the payload's interrupts the open questions, whatever answers they have had. */
static bool raise_questions(struct state *state, const cJSON *payload, bool reopened)
{
    state_clear_questions(state);
    JSON_EACH (interrupt, json_get(payload, "interrupts")) {
        const char *id = json_get_string(interrupt, "id");
        if (!id)
            return false;
        if (state_find_question(state, id))
            continue;
        struct question *question = memory_allocate(sizeof *question);
        question->interrupt = json_copy(interrupt);
        question->reopened = reopened;
        list_append(&state->questions, question);
        fold_note_interrupt(state, interrupt);
        json_free(table_get(&state->history.answers, id));
        table_put(&state->history.answers, id, cJSON_CreateObject());
    }
    return true;
}

static void fall_back(struct turn *turn, const char *code)
{
    if (text_equal(code, "context_overflow")) {
        turn->shortening.fell_back = true;
        turn->shortening.overflowed_depth = turn->fallback_depth;
    }
    turn->fallback_depth++;
    turn->model = (struct attempts){0};
}

static void shorten(struct turn *turn, const cJSON *how)
{
    struct shortening *shortening = &turn->shortening;
    shortening->wants_summary = json_get_boolean(how, "summary", false);
    shortening->prompt_bytes = json_get_integer(how, "bytes", shortening->prompt_bytes);
    if (json_get_boolean(how, "returns", false))
        turn->fallback_depth = shortening->overflowed_depth;
    turn->model = (struct attempts){0};
}

bool fold_model_failed(struct state *state, const cJSON *payload)
{
    struct turn *turn = &state->turn;
    fold_fail_attempt(&turn->model, payload);
    turn->model.count -= json_get_boolean(payload, "unsent", false);
    if (json_get_boolean(payload, "fallsBack", false))
        fall_back(turn, json_get_string(payload, "code"));
    if (json_get(payload, "shortens"))
        shorten(turn, json_get(payload, "shortens"));
    if (!settle_attempt(state, payload) || !turn->outcome)
        return false;
    if (!json_get(payload, "interrupts"))
        return true;
    turn->model = (struct attempts){0};
    turn->set_back = true;
    memory_replace_string(&turn->outcome->code, json_get_string(payload, "code"));
    memory_replace_string(&turn->outcome->message, json_get_string(payload, "message"));
    return raise_questions(state, payload, true);
}

bool fold_model_finished(struct state *state, const cJSON *payload)
{
    state->turn.model = (struct attempts){0};
    state->turn.steps++;
    json_replace(&state->turn.result, json_member(payload, "result"));
    json_replace(&state->turn.cut, json_get(payload, "cut"));
    const cJSON *withheld = json_get(payload, "withheld");
    if (withheld &&
        (state->turn.withheld || !(state->turn.withheld = fold_take_message(state, withheld))))
        return false;
    return settle_attempt(state, payload) && raise_questions(state, payload, false);
}

bool fold_omitted(struct state *state, const cJSON *payload)
{
    char *key = state_omission_key(state, payload);
    table_add(&state->history.omissions, key);
    free(key);
    return true;
}

bool fold_answer_accepted(struct state *state, const cJSON *payload)
{
    (void)payload;
    if (!state->turn.withheld)
        return false;
    state->disordered |= state->queue.count > 0;
    transcript_put(&state->transcript, state->turn.withheld);
    state->turn.withheld = NULL;
    state_clear_calls(&state->turn);
    return true;
}

bool fold_answer_rejected(struct state *state, const cJSON *payload)
{
    struct turn *turn = &state->turn;
    const char *reason = json_get_string(payload, "reason");
    if (!turn->withheld || !reason)
        return false;
    struct rejection *rejection = memory_allocate(sizeof *rejection);
    *rejection = (struct rejection){state->transcript.messages.count, turn->withheld,
                                    memory_copy_string(reason)};
    list_append(&turn->rejections, rejection);
    turn->withheld = NULL;
    json_replace(&turn->result, NULL);
    state_clear_calls(turn);
    return true;
}

void fold_forget_rejections(struct turn *turn)
{
    LIST_EACH (struct rejection, rejection, &turn->rejections) {
        message_free(rejection->answer);
        free(rejection->reason);
        free(rejection);
    }
    list_free(&turn->rejections);
}

void fold_remember_answer(struct state *state, const cJSON *interrupt, const cJSON *answer)
{
    cJSON *winner = table_get(&state->history.answers, json_get_string(interrupt, "id"));
    json_set_copy(winner, "status", json_get(answer, "status"));
    json_set_copy(winner, "payload", json_get(answer, "payload"));
}

bool fold_interrupt_answered(struct state *state, const cJSON *payload)
{
    const cJSON *answer = json_get(payload, "answer");
    struct question *question = state_find_question(state, json_get_string(answer, "interruptId"));
    if (!question || question->answer)
        return false;
    question->answer = json_copy(answer);
    fold_remember_answer(state, question->interrupt, answer);
    state_note_answer(state, json_get_string(payload, "runId"),
                      json_get_string(answer, "interruptId"));
    const cJSON *stand_in = json_first(json_get(payload, "messages"));
    question->stand_in_id = memory_copy_string(json_get_string(stand_in, "id"));
    return fold_messages(state, payload);
}

bool fold_answers_delivered(struct state *state, const cJSON *payload)
{
    (void)payload;
    state->answers_delivered = true;
    return true;
}

void fold_abandon_questions(struct state *state)
{
    /* An agent that fails on hearing of them must not block the thread for ever. */
    if (state->answers_delivered || ++state->abandoned_turns > ABANDONED_TURNS_MAX)
        state_clear_questions(state);
    LIST_EACH (struct question, question, &state->questions) {
        question->abandoned = true;
        memory_replace_string(&question->stand_in_id, NULL);
        json_free(question->answer);
        question->answer = cJSON_CreateObject();
        json_set_copy(question->answer, "interruptId", json_get(question->interrupt, "id"));
        json_set_string(question->answer, "status", "cancelled");
    }
}
