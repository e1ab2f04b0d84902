/* A guard is asked about a tool call or a withheld answer. Anything but a clear verdict denies. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/internal.h"
#include "core/state/forwarded.h"

static cJSON *describe_call(const struct tool_call *call)
{
    struct error error;
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "id", call->id);
    json_set_string(json, "name", call->name);
    json_set(json, "arguments", json_parse_text(message_call_arguments(call), &error));
    return json;
}

static void describe_turn(const struct state *state, cJSON *body)
{
    const struct list *messages = &state->transcript.messages;
    cJSON *results = cJSON_CreateArray();
    for (size_t index = state->turn.first_position; index < messages->count; index++) {
        const struct message *message = messages->items[index];
        const struct tool_call *call =
            transcript_find_call(&state->transcript, message->tool_call_id);
        if (!call)
            continue;
        struct buffer text = {0};
        message_append_text(message, &text);
        cJSON *result = describe_call(call);
        json_set_string(result, "result", buffer_string(&text));
        /* The browser wrote that one. */
        if (table_get(&state->history.client_call_ids, call->id))
            json_set_boolean(result, "fromClient", true);
        json_append(results, result);
        buffer_free(&text);
    }
    cJSON *claims = cJSON_CreateObject();
    json_set_copy(claims, "forwardedProps", forwarded_of_turn(state));
    json_set_string(body, "agentId", state->turn.agent);
    json_set(body, "toolResults", results);
    json_set_copy(body, "earlier", state->family.parent.earlier);
    json_set(body, "clientClaims", claims);
}

struct ruling {
    cJSON *json;
    bool allows;
    bool asks;
    bool needs_operator;
    const char *reason;   /* may be NULL */
    struct record record; /* of its task, with an `error` if there is no verdict */
};

static struct ruling read_ruling(const char *result, const char *problem)
{
    struct error error;
    struct ruling ruling = {.json = result ? json_parse_text(result, &error) : NULL};
    const char *verdict = json_get_string(ruling.json, "verdict");
    ruling.allows = text_equal(verdict, "allow");
    ruling.asks = text_equal(verdict, "ask");
    /* A misspelt approver must not let the user approve. */
    ruling.needs_operator = json_get(ruling.json, "approver") &&
                            !text_equal(json_get_string(ruling.json, "approver"), "user");
    if (ruling.allows || ruling.asks || text_equal(verdict, "deny"))
        ruling.reason = json_get_string(ruling.json, "reason");
    else
        ruling.record.task_finished.error = result ? "its answer has no verdict" : problem;
    ruling.record.task_finished.verdict = ruling.allows || ruling.asks ? verdict : "deny";
    ruling.record.task_finished.reason = ruling.reason;
    return ruling;
}

static bool prepare_for_call(const struct core *core, const struct task *task,
                             struct task_call *call)
{
    struct toolbox_tool tool;
    if (!toolbox_find_for_call(&tool, core->state, core->agent, task->subject) || !tool.guard)
        return false;
    *call = (struct task_call){&tool.guard->retry, .tool = tool.guard->tool};
    return true;
}

static bool is_approved_by_operator(const struct call *call)
{
    const cJSON *metadata = json_get(call->interrupt, "metadata");
    return call->approved && text_equal(json_get_string(metadata, "approver"), "operator");
}

static void describe_for_call(const struct core *core, const struct task *task, cJSON *body)
{
    const struct state *state = core->state;
    json_set_string(body, "type", "tool_call");
    json_set(body, "toolCall",
             describe_call(transcript_find_call(&state->transcript, task->subject)));
    json_set_boolean(body, "approved", state_find_call(state, task->subject)->approved);
    describe_turn(state, body);
}

static void finish_for_call(struct core *core, const struct task *task, const char *result,
                            const char *problem)
{
    const struct call *call = state_find_call(core->state, task->subject);
    struct ruling ruling = read_ruling(result, problem);
    bool has_verdict = !ruling.record.task_finished.error;
    struct toolbox_tool tool;
    /* An approval that the call already has was given to these very arguments. */
    if (ruling.asks && !(ruling.needs_operator ? is_approved_by_operator(call) : call->approved) &&
        toolbox_find_for_call(&tool, core->state, core->agent, call->id))
        ruling.record.task_finished.interrupt =
            approval_make(core, tool.policy, call->id, ruling.reason, ruling.needs_operator,
                          &ruling.record.task_finished.deadline_ms);
    tasks_finish(core, task, &ruling.record);

    if (!has_verdict)
        calls_finish_with_status(core, call, "denied", "guard_unavailable",
                                 "This call could not be checked, so it did not run.");
    else if (!ruling.allows && !ruling.asks)
        calls_finish_with_status(core, call, "denied", "guard_denied",
                                 ruling.reason ? ruling.reason : "This call is not allowed.");
    json_free(ruling.json);
}

const struct task_type guard_task = {TASK_GUARD, prepare_for_call, describe_for_call,
                                     finish_for_call};

bool guard_waits_for_person(const struct core *core, const struct call *call)
{
    if (call->guarded || call->attempts.count > 0 ||
        state_find_task(core->state, TASK_GUARD, call->id))
        return false;
    LIST_EACH (const struct call, other, &core->state->turn.calls) {
        const struct child *child = family_find_child_of_call(&core->state->family, other->id);
        if (other->guarded &&
            (other->status == CALL_AWAITS_APPROVAL || child_waits_for_person(child)))
            return true;
    }
    return false;
}

/* Guarded calls go one at a time, or each would be judged without the results of the others. */
bool guard_prepare(struct core *core, const struct call *call)
{
    const struct state *state = core->state;
    if (call->guarded || call->attempts.count > 0)
        return true;
    bool is_asked = state_find_task(state, TASK_GUARD, call->id) != NULL;
    LIST_EACH (const struct call, other, &state->turn.calls) {
        if (!is_asked && ((other->guarded && other->status != CALL_FINISHED) ||
                          state_find_task(state, TASK_GUARD, other->id)))
            return false;
    }
    tasks_run(core, &guard_task, call->id);
    return false;
}

static bool prepare_for_answer(const struct core *core, const struct task *task,
                               struct task_call *call)
{
    (void)task;
    const struct agent *agent = core->agent;
    if (agent && agent->guards_answer)
        *call = (struct task_call){&agent->guard.retry, .tool = agent->guard.tool};
    return call->tool != NULL;
}

static void describe_for_answer(const struct core *core, const struct task *task, cJSON *body)
{
    (void)task;
    const struct turn *turn = &core->state->turn;
    json_set_string(body, "type", "answer");
    json_set_string(body, "answer", buffer_string(&turn->withheld->text));
    json_set_copy(body, "output", turn->result);
    describe_turn(core->state, body);
}

static void finish_for_answer(struct core *core, const struct task *task, const char *result,
                              const char *problem)
{
    struct ruling ruling = read_ruling(result, problem);
    bool has_verdict = !ruling.record.task_finished.error;
    ruling.asks &= core->agent && !core->agent->is_fleeting;
    /* The user reads the interrupt, and the reason may quote what is withheld from them. */
    if (ruling.asks)
        ruling.record.task_finished.interrupt =
            approval_make(core, NULL, NULL, ruling.needs_operator ? NULL : ruling.reason,
                          ruling.needs_operator, &ruling.record.task_finished.deadline_ms);
    tasks_finish(core, task, &ruling.record);

    /* Another answer would fare no better with a guard that is away. */
    struct error error;
    if (!has_verdict) {
        error_set(&error, "guard_unavailable", "the answer could not be checked");
        turn_fail(core, &error);
    } else if (ruling.allows) {
        review_accept(core);
    } else if (!ruling.asks) {
        review_reject(core, "answer_denied", ruling.reason ? ruling.reason : "It is not allowed.");
    }
    json_free(ruling.json);
}

const struct task_type review_task = {TASK_REVIEW, prepare_for_answer, describe_for_answer,
                                      finish_for_answer};

static void reject_as_denied(struct core *core, const struct call *approval)
{
    const cJSON *given = approval_reason(core->state, approval);
    char *words = given ? json_print_bare(given) : NULL;
    char *reason = memory_format("The person who reviewed it did not approve it%s%s",
                                 words ? ": " : ".", words ? words : "");
    review_reject(core, "answer_denied", reason);
    free(reason);
    free(words);
}

void guard_advance_review(struct core *core)
{
    const struct turn *turn = &core->state->turn;
    const struct call *approval = list_at(&turn->calls, 0);
    if (!approval)
        tasks_run(core, &review_task, turn->withheld->id);
    else if (approval->status == CALL_ALLOWED)
        review_accept(core);
    else if (approval->status == CALL_DENIED)
        reject_as_denied(core, approval);
}
