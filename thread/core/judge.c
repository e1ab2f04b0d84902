#include "core/judge.h"

#include "base/memory.h"
#include "base/text.h"

struct call *judge_find_interrupt(const struct state *state, const char *interrupt_id)
{
    LIST_EACH (struct call, call, &state->turn.calls) {
        if (call->status == CALL_AWAITS_APPROVAL &&
            text_equal(json_get_string(call->interrupt, "id"), interrupt_id))
            return call;
    }
    return NULL;
}

bool judge_approves(const struct answer *answer)
{
    return text_equal(answer->status, "resolved") &&
           json_get_boolean(answer->payload, "approved", false);
}

static bool check_payload(const struct state *state, const struct list *agents,
                          const struct call *call, const struct answer *answer, struct error *error)
{
    if (text_equal(answer->status, "resolved") &&
        !cJSON_IsBool(json_get(answer->payload, "approved")))
        return error_set(error, "invalid_answer", "payload.approved must be true or false");

    const cJSON *edited = json_get(answer->payload, "editedArgs");
    if (!edited || !judge_approves(answer))
        return true;
    if (!cJSON_IsObject(edited))
        return error_set(error, "invalid_answer", "payload.editedArgs must be an object");

    const struct agent_tool *tool =
        agent_find_tool(agent_find(agents, state->turn.agent),
                        transcript_find_call(&state->transcript, call->id)->name);
    struct error mismatch;
    return !tool || schema_check(tool->schema, edited, &mismatch) ||
           error_set(error, "invalid_answer", "payload.editedArgs does not fit the tool: %s",
                     mismatch.message);
}

static bool explain_closed(const struct state *state, const struct answer *answer,
                           struct error *error)
{
    const cJSON *winner = table_get(&state->answers, answer->interrupt_id);
    if (!winner)
        return error_set(error, "unknown_interrupt", "this thread has no such interrupt");
    if (json_is_empty(winner))
        return error_set(error, "interrupt_cancelled", "its turn was stopped or rewound");
    if (text_equal(json_get_string(winner, "status"), answer->status) &&
        json_equal(json_get(winner, "payload"), answer->payload))
        return error_set(error, "answer_repeated", "it already has this answer");
    return error_set(error, "already_answered", "it already has another answer, which stands");
}

static bool check_answer(const struct judgement *judgement, const struct state *state,
                         const struct list *agents, const struct answer *answer,
                         struct error *error)
{
    LIST_EACH (const struct answer, earlier, &judgement->answers) {
        if (text_equal(earlier->interrupt_id, answer->interrupt_id))
            return error_set(error, "already_answered", "this request has answered it before");
    }
    const struct call *call = judge_find_interrupt(state, answer->interrupt_id);
    return call ? check_payload(state, agents, call, answer, error)
                : explain_closed(state, answer, error);
}

static void add_notice(struct verdict *verdict, const struct error *error, const char *interrupt_id)
{
    cJSON *notice = cJSON_CreateObject();
    json_set_string(notice, "code", error->code);
    json_set_string(notice, "message", error->message);
    json_set_string(notice, "interruptId", interrupt_id);
    if (!verdict->notices)
        verdict->notices = cJSON_CreateArray();
    json_append(verdict->notices, notice);
}

static void judge_answers(struct judgement *judgement, const struct state *state,
                          const struct list *agents, const struct signal *signal)
{
    struct verdict *verdict = &judgement->verdict;
    LIST_EACH (struct answer, answer, &signal->answers) {
        struct error error;
        if (check_answer(judgement, state, agents, answer, &error)) {
            list_append(&judgement->answers, answer);
            continue;
        }
        error_prefix(&error, "interrupt %s: ", answer->interrupt_id);
        if (signal->type == SIGNAL_RESUME && !text_equal(error.code, "answer_repeated"))
            verdict->refusal = error;

        add_notice(verdict, &error, answer->interrupt_id);
    }
}

static void judge_results(struct judgement *judgement, const struct state *state,
                          const struct signal *signal)
{
    LIST_EACH (const struct call, call, &state->turn.calls) {
        if (call->status != CALL_AWAITS_CLIENT)
            continue;
        LIST_EACH (struct message, message, &signal->messages) {
            if (text_equal(message->tool_call_id, call->id)) {
                list_append(&judgement->results, message);
                break;
            }
        }
    }
}

static bool is_instruction(const struct message *message)
{
    return message->role == ROLE_SYSTEM || message->role == ROLE_DEVELOPER;
}

/* The message that a request ends with, if it is the user's. Instructions, and the reasoning and
 * activity that a client keeps from an attempt that failed, do not count. */
static struct message *last_question(const struct signal *signal)
{
    for (size_t index = signal->messages.count; index-- > 0;) {
        struct message *message = signal->messages.items[index];
        if (message->role == ROLE_USER)
            return message;
        if (message->role == ROLE_ASSISTANT || message->role == ROLE_TOOL)
            break;
    }
    return NULL;
}

static void judge_import(struct judgement *judgement, const struct signal *signal)
{
    const struct message *question = last_question(signal);
    LIST_EACH (struct message, message, &signal->messages) {
        judgement->starts_turn |= message == question;
        if (!judgement->starts_turn)
            list_append(&judgement->history, message);
        else if (message == question || is_instruction(message))
            list_append(&judgement->messages, message);
    }
}

/* For a request that ends with a user message whose id the thread knows. */
static void judge_known(struct judgement *judgement, const struct state *state,
                        const struct signal *signal, struct message *question)
{
    const struct message *known = transcript_find(&state->transcript, question->id);
    if (!known)
        known = state_find_queued(state, question->id);
    if (!known || known->role != ROLE_USER)
        return;

    if (message_same_content(known, question)) {
        judgement->verdict.message_id = memory_copy_string(question->id);
        judgement->resumes_turn =
            !judgement->starts_turn && state_turn_status(state) == TURN_FAILED &&
            table_get(&state->outcome_of_message, question->id) == state->turn.outcome &&
            !table_get(&state->ended_run_ids, signal->run_id);
    } else if (!state_was_delivered(state, signal->run_id, question)) {
        /* The exception is a late retry of a request that an edit has overtaken. */
        list_append(&judgement->messages, question);
        judgement->edit = question;
        judgement->starts_turn = true;
    }
}

static void judge_messages(struct judgement *judgement, const struct state *state,
                           const struct signal *signal)
{
    if (state->message_ids.count == 0) {
        judge_import(judgement, signal);
        return;
    }
    LIST_EACH (struct message, message, &signal->messages) {
        bool wanted = message->role == ROLE_USER || is_instruction(message);
        if (wanted && !table_get(&state->message_ids, message->id)) {
            list_append(&judgement->messages, message);
            judgement->starts_turn |= message->role == ROLE_USER;
        }
    }
    struct message *question = last_question(signal);
    if (question && table_get(&state->message_ids, question->id))
        judge_known(judgement, state, signal, question);

    bool idle = state_turn_status(state) != TURN_OPEN && state->queue.count == 0;
    if (idle && !judgement->starts_turn) {
        judgement->history = judgement->messages;
        judgement->messages = (struct list){0};
    }
}

static bool check_stop(const struct state *state, const struct signal *signal, struct error *error)
{
    if (signal->run_id && table_get(&state->ended_run_ids, signal->run_id))
        return error_set(error, "run_ended", "the turn of run %s has ended", signal->run_id);
    return state_turn_status(state) == TURN_OPEN ||
           error_set(error, "not_running", "the thread has no turn to stop");
}

static void judge_queue(struct judgement *judgement, const struct state *state,
                        const struct list *agents, const struct signal *signal)
{
    const char *name = signal->agent ? signal->agent : state->turn.agent;
    const struct agent *agent = agent_find(agents, name);
    struct error *refusal = &judgement->verdict.refusal;
    if (agent)
        judgement->agent = agent->name;
    else if (name)
        error_set(refusal, "unknown_agent", "agent: there is no agent named %s", name);
    else
        error_set(refusal, "unknown_agent", "agent: is required, as there is no default agent");

    bool waits = state_turn_status(state) == TURN_OPEN && !judgement->edit;
    if (!waits || state->queue.count < JUDGE_QUEUE_LENGTH_MAX)
        return;
    struct error full;
    error_set(&full, "queue_full", "the thread already has %d queued messages",
              JUDGE_QUEUE_LENGTH_MAX);
    if (judgement->answers.count == 0 && judgement->results.count == 0) {
        *refusal = full;
        return;
    }
    /* A client sends a refused message again with every request, and must still be able to answer.
     */
    add_notice(&judgement->verdict, &full, NULL);
    list_free(&judgement->messages);
    judgement->starts_turn = false;
}

static void check_counts(const struct judgement *judgement, struct error *error)
{
    if (judgement->messages.count > JUDGE_NEW_MESSAGES_MAX)
        error_set(error, "invalid_request", "messages: at most %d may be new to the thread",
                  JUDGE_NEW_MESSAGES_MAX);
    if (judgement->history.count > JUDGE_HISTORY_MESSAGES_MAX)
        error_set(error, "invalid_request", "messages: a history may have at most %d",
                  JUDGE_HISTORY_MESSAGES_MAX);
}

void judge(struct judgement *judgement, const struct state *state, const struct list *agents,
           const struct signal *signal)
{
    *judgement = (struct judgement){.verdict.kind = VERDICT_REPEAT};
    struct verdict *verdict = &judgement->verdict;
    const char *message_id = signal->id ? table_get(&state->signals, signal->id) : NULL;
    if (message_id) {
        verdict->message_id = message_id[0] ? memory_copy_string(message_id) : NULL;
        return;
    }

    judge_answers(judgement, state, agents, signal);
    judge_results(judgement, state, signal);
    judge_messages(judgement, state, signal);
    judgement->starts_turn |= signal->type == SIGNAL_MESSAGE;
    if (judgement->starts_turn || judgement->messages.count)
        judge_queue(judgement, state, agents, signal);
    check_counts(judgement, &verdict->refusal);
    bool stops = signal->type == SIGNAL_STOP && check_stop(state, signal, &verdict->refusal);

    if (verdict->refusal.code[0])
        verdict->kind = VERDICT_REFUSED;
    else if (stops || judgement->starts_turn || judgement->resumes_turn ||
             judgement->answers.count || judgement->results.count || judgement->history.count ||
             judgement->messages.count)
        verdict->kind = VERDICT_ACCEPTED;
}

void judgement_free(struct judgement *judgement)
{
    verdict_free(&judgement->verdict);
    list_free(&judgement->answers);
    list_free(&judgement->results);
    list_free(&judgement->history);
    list_free(&judgement->messages);
}
