/* One run of an upstream agent: its attempts, and what its ending means for the turn. */
#include <assert.h>
#include <stdlib.h>

#include "agui/items.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/agent/upstream/pause.h"
#include "core/step.h"

void upstream_begin(struct core *core)
{
    /* The agent sees the id of the client's run, if that is one that it has not seen. */
    const struct turn *turn = &core->state->turn;
    const char *run_id = turn->has_new_run ? list_last(&turn->run_ids) : NULL;
    if (turn->model.count && turn->upstream_run_id)
        run_id = turn->upstream_run_id;
    char *chosen = run_id ? memory_copy_string(run_id) : core_make_id(core, "run");

    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "runId", chosen);
    json_set_integer(payload, "startedAtMs", core->now_ms);
    core_record(core, RECORD_MODEL_STARTED, payload);
    core->answer_bytes = 0;
    free(chosen);
}

static void emit(void *context, const struct event *event)
{
    struct core *core = context;
    if (event->type == EVENT_TOOL_CALL_END)
        list_append(&core->cut_call_ids, memory_copy_string(event->id));
    core_event(core, event);
}

void upstream_close_items(struct core *core)
{
    items_close(&core->state->transcript, emit, core);
}

void upstream_forget(struct core *core)
{
    json_replace(&core->upstream_ending, NULL);
    json_replace(&core->upstream_usage, NULL);
    json_replace(&core->upstream_base, NULL);
    json_replace(&core->upstream_state, NULL);
    json_replace(&core->pause_events, NULL);
    json_replace(&core->upstream_metadata, NULL);
    list_free_all(&core->cut_call_ids);
    core->upstream_request_bytes = 0;
    core->upstream_was_trimmed = false;
}

/* The next two change the holder's draft without an event, just before it is journaled. They return
 * true if clients then need a snapshot. */
static bool drop_cut_calls(struct core *core)
{
    struct transcript *transcript = &core->state->transcript;
    LIST_EACH (const char, id, &core->cut_call_ids) {
        struct message *caller = transcript_find_caller(transcript, id);
        if (!caller || transcript_find_result(transcript, id, NULL))
            continue;
        caller = transcript_edit(transcript, caller);
        message_remove_call(caller, transcript_find_call(transcript, id));
        if (!caller->has_text && caller->calls.count == 0)
            transcript_remove(transcript, caller->id);
    }
    return core->cut_call_ids.count > 0;
}

/* A call whose interrupt is `raised` again has had no result after all. */
static bool drop_stand_ins(struct core *core, const cJSON *raised)
{
    struct transcript *transcript = &core->state->transcript;
    bool dropped = false;
    LIST_EACH (const struct question, question, &core->state->questions) {
        const struct message *stand_in = transcript_find(transcript, question->stand_in_id);
        JSON_EACH (interrupt, stand_in ? raised : NULL) {
            if (text_equal(json_get_string(interrupt, "toolCallId"), stand_in->tool_call_id)) {
                transcript_remove(transcript, question->stand_in_id);
                dropped = true;
                break;
            }
        }
    }
    return dropped;
}

static void describe_draft(cJSON *payload, const struct state *state)
{
    const struct transcript *transcript = &state->transcript;
    size_t intact_count = transcript_count_intact(transcript);
    cJSON *messages = cJSON_CreateArray();
    for (size_t index = intact_count; index < transcript->messages.count; index++) {
        const struct message *message = transcript->messages.items[index];
        json_append(messages, message->drafted ? message_to_json(message, MESSAGE_STORED)
                                               : cJSON_CreateString(message->id));
    }
    json_set_integer(payload, "keeps", (int64_t)(transcript->unloaded_count + intact_count));
    json_set(payload, "messages", messages);
    if (transcript->draft.changes_state)
        shared_state_add_change(payload, state, transcript->state);
}

static cJSON *begin_payload(struct core *core)
{
    upstream_close_items(core);
    cJSON *payload = cJSON_CreateObject();
    json_set_copy(payload, "usage", core->upstream_usage);
    json_set_copy(payload, "metadata", core->upstream_metadata);
    json_set_copy(payload, "subagents", core->state->subagents);
    return payload;
}

/* Agents may close a message before they report a failure, so the last one counts as cut too. */
static void mark_cut_messages(struct core *core, const cJSON *cut)
{
    const struct transcript *transcript = &core->state->transcript;
    bool is_last = true;
    for (size_t index = transcript->messages.count; cut && index-- > 0;) {
        const struct message *message = transcript->messages.items[index];
        if (message->drafted && (is_last || message->open))
            core_mark_cut(core, message->id, cut);
        is_last &= message_is_aside(message);
    }
}

/* The payload that keeps what the attempt wrote. `cut` is NULL for a run that came to its end. */
static cJSON *keep_draft(struct core *core, const cJSON *raised, const cJSON *cut)
{
    const struct transcript *transcript = &core->state->transcript;
    mark_cut_messages(core, cut);
    shared_state_from_upstream(core);
    cJSON *payload = begin_payload(core);
    bool retracts = drop_cut_calls(core);
    retracts |= drop_stand_ins(core, raised);
    if (retracts || transcript->draft.strands_items)
        json_set_boolean(payload, "retracts", true);
    describe_draft(payload, core->state);
    return payload;
}

/* A client cannot be made to drop reasoning, and the next attempt may write to the same ids. */
static cJSON *blank_new_reasoning(const struct state *state)
{
    cJSON *messages = cJSON_CreateArray();
    LIST_EACH (const struct message, message, &state->transcript.messages) {
        if (message->role != ROLE_REASONING || table_get(&state->history.message_ids, message->id))
            continue;
        struct message *blank = message_create(message->id, ROLE_REASONING, "");
        json_append(messages, message_to_json(blank, MESSAGE_STORED));
        message_free(blank);
    }
    return messages;
}

static cJSON *retract_draft(struct core *core)
{
    const struct draft *draft = &core->state->transcript.draft;
    cJSON *payload = begin_payload(core);
    json_set(payload, "messages", blank_new_reasoning(core->state));
    if (draft->changes_messages)
        json_set_boolean(payload, "retracts", true);
    if (transcript_count_intact(&core->state->transcript) < draft->messages_before.count)
        json_set_boolean(payload, "reorders", true);
    if (draft->changes_state) {
        cJSON *state = draft->state_before ? json_copy(draft->state_before) : cJSON_CreateObject();
        core_event(core, &(struct event){EVENT_STATE_SNAPSHOT, .value = state});
        json_free(state);
    }
    /* A catch-up leaves out a state that the thread never had, and clients may hold this one. */
    if (draft->changes_state && !draft->state_before)
        json_set(payload, "state", cJSON_CreateObject());
    return payload;
}

static void settle(struct core *core, const char *type, cJSON *payload)
{
    core_record(core, type, payload);
    upstream_forget(core);
}

/* The ids of the latest calls since the last user message that have no result, in order. Those that
 * the running attempt has not touched may be left to the agent, unless they are the client's. */
static cJSON *list_unanswered(const struct state *state, bool leaves_old)
{
    const struct list *messages = &state->transcript.messages;
    struct table answered = {0};
    struct list calls = {0};
    for (size_t index = messages->count; index-- > 0;) {
        const struct message *message = messages->items[index];
        if (message->role == ROLE_USER || calls.count >= MESSAGE_CALLS_MAX)
            break;
        if (message->tool_call_id)
            table_add(&answered, message->tool_call_id);
        for (size_t place = message->calls.count; place-- > 0;) {
            struct tool_call *call = message->calls.items[place];
            if (!table_get(&answered, call->id) &&
                (!leaves_old || message->drafted || state_find_client_tool(state, call->name)))
                list_append(&calls, call);
        }
    }
    cJSON *ids = cJSON_CreateArray();
    for (size_t index = calls.count; index-- > 0;)
        json_append(ids, cJSON_CreateString(((const struct tool_call *)calls.items[index])->id));
    list_free(&calls);
    table_free(&answered);
    return ids;
}

void upstream_close_calls(struct core *core, const char *reason)
{
    const struct state *state = core->state;
    LIST_EACH (const struct question, question, &state->questions) {
        if (!transcript_find(&state->transcript, question->stand_in_id))
            continue;
        cJSON *payload = cJSON_CreateObject();
        json_set_string(payload, "messageId", question->stand_in_id);
        core_record(core, RECORD_MESSAGE_REMOVED, payload);
    }
    cJSON *ids = list_unanswered(state, false);
    JSON_EACH (id, ids) {
        const struct question *question = state_find_question_of_call(state, id->valuestring);
        bool maybe_ran = !question || question->reopened || state->turn.model.count > 0;
        if (!state_find_call(state, id->valuestring))
            calls_close_foreign(core, id->valuestring, maybe_ran, reason);
    }
    json_free(ids);
}

static int64_t choose_retry_ms(const struct core *core, const struct upstream_result *result)
{
    const struct agent *agent = core_agent(core);
    const struct attempts *attempts = &core->state->turn.model;
    if (!agent || !result->transient || (result->sent && !agent->upstream_repeats))
        return RETRY_NONE;
    return retry_next_ms(&agent->model.retry, attempts->count, attempts->first_started_ms,
                         core->now_ms, result->retry_after_ms);
}

static void fail(struct core *core, const struct upstream_result *result)
{
    const struct state *state = core->state;
    int64_t retry_ms = choose_retry_ms(core, result);
    bool reopens =
        retry_ms == RETRY_NONE && state_has_questions(state) && !state->answers_delivered;

    cJSON *raised = cJSON_CreateArray();
    LIST_EACH (const struct question, question, &state->questions) {
        if (reopens && !question->abandoned)
            json_append(raised, json_copy(question->interrupt));
    }
    cJSON *cut = outcome_describe(TURN_FAILED, result->error.code, result->error.message);
    cJSON *payload = retry_ms == RETRY_NONE ? keep_draft(core, raised, cut) : retract_draft(core);
    json_free(cut);
    json_set_string(payload, "code", result->error.code);
    json_set_string(payload, "message", result->error.message);
    json_set_copy(payload, "interrupts", reopens ? raised : NULL);
    if (retry_ms != RETRY_NONE)
        json_set_integer(payload, "retryAtMs", retry_ms);
    settle(core, RECORD_MODEL_FAILED, payload);
    json_free(raised);

    if (retry_ms == RETRY_NONE && !reopens) {
        upstream_close_calls(core, "the agent's run failed");
        turn_fail(core, &result->error);
    }
}

void upstream_recover(struct core *core)
{
    struct upstream_result result = {.failed = true, .sent = true, .transient = true};
    error_set(&result.error, "node_lost", "the gateway stopped while the agent was answering");
    fail(core, &result);
}

void upstream_cut(struct core *core, const cJSON *cut)
{
    cJSON *payload = keep_draft(core, NULL, cut);
    json_set_string(payload, "code", "cancelled");
    settle(core, RECORD_MODEL_FAILED, payload);
}

/* Waits for the calls that the run left to the client. One that the agent has not named, to a tool
 * that the client has not declared, may be the agent's own, and must not hold up other work. */
static void await_client(struct core *core, const cJSON *ids, bool named)
{
    const struct state *state = core->state;
    bool is_free =
        state->questions.count == 0 && state->queue.count == 0 && !state->family.parent.id;
    JSON_EACH (item, ids) {
        const char *id = item->valuestring;
        if (transcript_find_call(&state->transcript, id) && !state_find_call(state, id) &&
            !state_find_question_of_call(state, id) &&
            (named || is_free || state_is_client_call(state, id)))
            calls_await_client(core, id);
    }
}

/* Agents need not name the calls that they leave to the client. */
static bool leaves_call(const struct state *state, const cJSON *outcome)
{
    const struct message *last = list_last(&state->transcript.messages);
    return !json_is_empty(json_get(outcome, "pendingToolCallIds")) ||
           (state->questions.count == 0 && last && last->calls.count);
}

/* The interrupts that a run ends with, for the caller to free; or NULL. An agent that names them
 * itself may send the events of a pause as well, which are then plain events. */
static cJSON *take_interrupts(struct core *core, const cJSON *outcome)
{
    const cJSON *named = json_get(outcome, "interrupts");
    struct event event;
    JSON_EACH (json, named ? core->pause_events : NULL) {
        if (event_read(&event, json))
            core_event(core, &event);
    }
    if (named || !core->pause_events || text_equal(json_get_string(outcome, "type"), "cancelled"))
        return json_copy(named);
    char *id = core_make_id(core, "int");
    cJSON *interrupts = cJSON_CreateArray();
    json_append(interrupts, pause_make_interrupt(id, core->pause_events));
    free(id);
    return interrupts;
}

static void finish(struct core *core, const cJSON *ending)
{
    const struct state *state = core->state;
    const cJSON *outcome = json_get(ending, "outcome");
    cJSON *interrupts = take_interrupts(core, outcome);
    const cJSON *named = json_get(outcome, "pendingToolCallIds");
    cJSON *cut = NULL;
    if (text_equal(json_get_string(outcome, "type"), "cancelled"))
        cut =
            outcome_describe(TURN_CANCELLED, "upstream_cancelled", "The agent cancelled its run.");

    cJSON *payload = keep_draft(core, interrupts, cut);
    cJSON *unanswered = list_unanswered(state, true);
    json_set(payload, "interrupts", interrupts);
    json_set_copy(payload, "result", json_get(ending, "result"));
    settle(core, RECORD_MODEL_FINISHED, payload);

    if (cut) {
        turn_cancel(core, json_get_string(cut, "code"), json_get_string(cut, "message"), false);
    } else if (state->family.parent.id && leaves_call(state, outcome)) {
        struct error error;
        error_set(&error, "client_tool", "a member cannot leave a call to the client");
        upstream_close_calls(core, error.message);
        turn_fail(core, &error);
    } else {
        await_client(core, json_is_empty(named) ? unanswered : named, !json_is_empty(named));
        if (state->questions.count == 0 && state->turn.calls.count == 0)
            turn_complete(core);
    }
    json_free(unanswered);
    json_free(cut);
}

void core_upstream_finished(struct core *core, const struct upstream_result *result, int64_t now_ms)
{
    assert(core->state->turn.model.running_offset);
    core->now_ms = now_ms;
    cJSON *ending = json_copy(core->upstream_ending);
    if (result->failed) {
        fail(core, result);
    } else if (text_equal(json_get_string(ending, "type"), "RUN_ERROR")) {
        struct upstream_result failure = {.failed = true, .sent = true};
        const char *code = json_get_string(ending, "code");
        error_set(&failure.error, code && code[0] ? code : "upstream_error", "%s",
                  json_get_string(ending, "message"));
        fail(core, &failure);
    } else {
        finish(core, ending);
    }
    json_free(ending);
    turn_advance(core);
}
