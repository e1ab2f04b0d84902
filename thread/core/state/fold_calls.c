/* What the records of tool calls do to the state. */
#include "base/memory.h"
#include "base/text.h"
#include "core/state/fold.h"

bool fold_call_planned(struct state *state, const cJSON *payload)
{
    const char *id = json_get_string(payload, "toolCallId");
    if (!transcript_find_call(&state->transcript, id))
        return false;
    struct call *call = memory_allocate(sizeof *call);
    list_append(&state->turn.calls, call);
    call->id = memory_copy_string(id);
    call->idempotency_key = memory_copy_string(json_get_string(payload, "idempotencyKey"));
    call->status = json_get_boolean(payload, "client", false) ? CALL_AWAITS_CLIENT : CALL_ALLOWED;
    if (call->status == CALL_AWAITS_CLIENT)
        table_add(&state->history.client_call_ids, id);
    return fold_interrupt(state, call, payload);
}

/* Makes the call wait for the payload's `interrupt`, if it has one. */
bool fold_interrupt(struct state *state, struct call *call, const cJSON *payload)
{
    const cJSON *interrupt = json_get(payload, "interrupt");
    const char *interrupt_id = json_get_string(interrupt, "id");
    if (!interrupt_id || table_get(&state->history.answers, interrupt_id))
        return !interrupt;
    json_replace(&call->interrupt, interrupt);
    call->status = CALL_AWAITS_APPROVAL;
    call->approved = false;
    call->deadline_ms = json_get_integer(payload, "deadlineMs", 0);
    fold_note_interrupt(state, interrupt);
    table_put(&state->history.answers, interrupt_id, cJSON_CreateObject());
    return true;
}

static struct call *call_of(const struct state *state, const cJSON *payload)
{
    return state_find_call(state, json_get_string(payload, "toolCallId"));
}

bool fold_call_answered(struct state *state, const cJSON *payload)
{
    struct call *call = call_of(state, payload);
    if (!call || call->status != CALL_AWAITS_APPROVAL)
        return false;
    call->approved = json_get_boolean(payload, "approved", false);
    call->status = call->approved ? CALL_ALLOWED : CALL_DENIED;
    call->expired = text_equal(json_get_string(payload, "status"), "expired");
    fold_remember_answer(state, call->interrupt, payload);

    const char *edited = json_get_string(payload, "arguments");
    if (edited && !call->is_review) {
        call->guarded = false;
        struct buffer *arguments = &transcript_find_call(&state->transcript, call->id)->arguments;
        buffer_truncate(arguments, 0);
        buffer_append_string(arguments, edited);
    }
    return true;
}

bool fold_call_started(struct state *state, const cJSON *payload)
{
    struct call *call = call_of(state, payload);
    if (!call || call->status != CALL_ALLOWED || !call->idempotency_key)
        return false;
    fold_start_attempt(&call->attempts, state, payload);
    return true;
}

bool fold_call_failed(struct state *state, const cJSON *payload)
{
    struct call *call = call_of(state, payload);
    if (!call)
        return false;
    fold_fail_attempt(&call->attempts, payload);
    call->maybe_ran |= json_get_boolean(payload, "unanswered", false);
    return true;
}

bool fold_call_finished(struct state *state, const cJSON *payload)
{
    struct call *call = call_of(state, payload);
    if (!call || call->status == CALL_FINISHED)
        return false;
    struct message *result = fold_take_message(state, json_get(payload, "message"));
    if (!result)
        return false;
    call->status = CALL_FINISHED;
    fold_drop_task(state, state_find_task(state, TASK_GUARD, call->id));
    call->attempts.running_offset = 0;
    fold_put_message(state, result);
    return true;
}
