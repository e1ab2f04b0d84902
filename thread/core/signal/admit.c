/* Journals what a signal brings. The verdict goes after that and before any of its consequences,
 * which is where the sender's response catches up and starts to follow. */
#include <stdlib.h>

#include "agui/parts.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/uuid.h"
#include "core/agent/plan/compose.h"
#include "core/agent/upstream/pause.h"
#include "core/state/forwarded.h"
#include "core/stream/stream_event.h"

static cJSON *payload_with_messages(const struct list *messages)
{
    cJSON *array = cJSON_CreateArray();
    LIST_EACH (const struct message, message, messages)
        json_append(array, message_to_json(message, MESSAGE_STORED));
    cJSON *payload = cJSON_CreateObject();
    json_set(payload, "messages", array);
    return payload;
}

static void admit_approval(struct core *core, const struct answer *answer)
{
    bool approved = judge_approves(answer);
    const cJSON *edited = approved ? json_get(answer->payload, "editedArgs") : NULL;
    char *arguments = edited ? json_print(edited) : NULL;

    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "toolCallId",
                    judge_find_interrupt(core->state, answer->interrupt_id)->id);
    json_set_string(payload, "status", answer->status);
    json_set_copy(payload, "payload", answer->payload);
    json_set_boolean(payload, "approved", approved);
    json_set_string(payload, "arguments", arguments);
    core_record(core, RECORD_CALL_ANSWERED, payload);
    free(arguments);
}

/* CopilotKit makes up a result for the call that it answers, and some agents rely on that. */
static const struct message *find_stand_in(const struct state *state, const struct signal *signal,
                                           const struct question *question)
{
    const char *call_id = json_get_string(question->interrupt, "toolCallId");
    if (!transcript_find_call(&state->transcript, call_id) ||
        transcript_find_result(&state->transcript, call_id, NULL))
        return NULL;
    for (size_t index = signal->messages.count; index-- > 0;) {
        const struct message *message = signal->messages.items[index];
        if (text_equal(message->tool_call_id, call_id) &&
            !transcript_find(&state->transcript, message->id) &&
            !state_find_queued(state, message->id))
            return message;
    }
    return NULL;
}

static void admit_answer(struct core *core, const struct signal *signal,
                         const struct answer *answer)
{
    const struct question *question = state_find_question(core->state, answer->interrupt_id);
    if (family_find_relay(&core->state->family, answer->interrupt_id, NULL)) {
        children_answer(core, signal, answer);
        return;
    }
    if (!question) {
        admit_approval(core, answer);
        return;
    }
    cJSON *messages = cJSON_CreateArray();
    const struct message *stand_in = find_stand_in(core->state, signal, question);
    if (stand_in)
        json_append(messages, message_to_json(stand_in, MESSAGE_STORED));
    cJSON *payload = cJSON_CreateObject();
    json_set(payload, "answer", signal_answer_to_json(answer));
    json_set_string(payload, "runId", signal->run_id);
    json_set(payload, "messages", messages);
    core_record(core, RECORD_INTERRUPT_ANSWERED, payload);
}

/* For the payload of the next record. They are kept only if they will be sent on. */
static void keep_forwarded_props(cJSON *payload, const struct core *core, const char *agent_name,
                                 const struct signal *signal)
{
    const struct agent *agent = agent_find(core->agents, agent_name);
    if (!agent || !agent_forwards(agent) || !signal->forwarded)
        return;
    json_set_boolean(payload, "forwards", true);
    /* An answer to a pause goes on only if it has won, and only to the agent that asked. */
    cJSON *rest =
        pause_answer(core->state, signal) ? pause_set_answer(signal->forwarded, NULL) : NULL;
    forwarded_add(core->state, core->state->offset + 1, rest ? rest : signal->forwarded);
    json_free(rest);
}

/* A parent passes on what its client last said with each order that lets the child work. */
static bool speaks_for_client(const struct signal *signal)
{
    return signal->type == SIGNAL_RUN || (signal_is_internal(signal) && signal->context);
}

static void admit_client(struct core *core, const struct signal *signal,
                         struct judgement *judgement)
{
    cJSON *client = cJSON_CreateObject();
    json_set_copy(client, "tools", json_is_empty(signal->tools) ? NULL : signal->tools);
    json_set_copy(client, "context", json_is_empty(signal->context) ? NULL : signal->context);
    const cJSON *known = core->state->client;
    if (known ? json_equal(known, client) : json_is_empty(client))
        json_free(client);
    else
        core_record(core, RECORD_CLIENT_DECLARED, client);
    if (signal_is_internal(signal))
        shared_state_from_parent(core, signal->state);
    else
        shared_state_from_run(core, signal, judgement);
}

static void rewind_thread(struct core *core, const struct judgement *judgement)
{
    const char *message_id = judgement->rewind_id;
    if (state_turn_status(core->state) == TURN_OPEN && !state_find_queued(core->state, message_id))
        turn_cancel(core, "rewound", "An earlier message was edited.", false);
    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "messageId", message_id);
    if (judgement->messages.count > 1)
        json_set_boolean(payload, "reorders", true);
    core_record(core, RECORD_REWOUND, payload);
}

static void queue_messages(struct core *core, const struct signal *signal,
                           struct judgement *judgement)
{
    LIST_EACH (const struct message, message, &judgement->messages) {
        if (message->role == ROLE_USER)
            memory_replace_string(&judgement->verdict.message_id, message->id);
    }
    cJSON *payload = payload_with_messages(&judgement->messages);
    json_set_string(payload, "agent", judgement->agent);
    json_set_string(payload, "runId", signal->run_id);
    json_set_string(payload, "parentRunId", signal->parent_run_id);
    keep_forwarded_props(payload, core, judgement->agent, signal);
    json_set_string(payload, "traceparent", signal->traceparent);
    if (!judgement->starts_turn)
        json_set_boolean(payload, "held", true);
    if (judgement->steers)
        json_set_boolean(payload, "steers", true);
    if (agent_find(core->agents, judgement->agent)->debounce_ms)
        json_set_integer(payload, "atMs", core->now_ms);
    core_record(core, RECORD_MESSAGES_QUEUED, payload);
}

static void queue_content(struct core *core, const struct signal *signal, const cJSON *content,
                          struct judgement *judgement)
{
    char *id = core_make_id(core, "msg");
    struct message *message = message_create(id, ROLE_USER, cJSON_GetStringValue(content));
    if (!message->has_text)
        message->parts = parts_clean(content);
    list_append(&judgement->messages, message);
    queue_messages(core, signal, judgement);
    list_remove(&judgement->messages, message);
    message_free(message);
    free(id);
}

static void admit_events(struct core *core, const struct signal *signal,
                         struct judgement *judgement)
{
    int64_t *offsets = memory_allocate(judgement->events.count * sizeof *offsets);
    for (size_t index = 0; index < judgement->events.count; index++) {
        const cJSON *event = judgement->events.items[index];
        core_record_event(core, event);
        offsets[index] = core->state->offset;
        if (text_equal(json_get_string(event, "type"), STREAM_EVENT_MESSAGE))
            queue_content(core, signal, stream_event_text(event, "content"), judgement);
    }
    judge_list_offsets(judgement, core->state, signal, offsets);
    free(offsets);
}

static void record_acceptance(struct core *core, const struct signal *signal,
                              const struct judgement *judgement)
{
    bool is_run = signal->type == SIGNAL_RUN;
    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "type", signal->type_name);
    json_set_string(payload, "id", signal->id);
    json_set_string(payload, "agent", judgement->agent ? judgement->agent : signal->agent);
    json_set_string(payload, "runId", is_run ? signal->run_id : NULL);
    json_set_string(payload, "messageId", judgement->verdict.message_id);
    json_set_copy(payload, "sender", json_get(signal->json, "sender"));
    bool continues =
        judgement->answers.count || judgement->results.count || judgement->resumes_turn;
    json_set_string(payload, "traceparent", continues ? signal->traceparent : NULL);
    if (speaks_for_client(signal) && continues) {
        json_set_boolean(payload, "joinsTurn", true);
        json_set_string(payload, "parentRunId", signal->parent_run_id);
        keep_forwarded_props(payload, core, core->state->turn.agent, signal);
        /* An approver who posts nothing but the answer leaves the page's tools as they are. */
        json_set_boolean(payload, "replacesClient", signal->tools || signal->context);
    }
    core_record(core, RECORD_SIGNAL_ACCEPTED, payload);
}

static void resume_turn(struct core *core, const struct judgement *judgement)
{
    enum turn_status former = state_turn_status(core->state);
    cJSON *payload = cJSON_CreateObject();
    json_set_integer(payload, "startedAtMs", core->now_ms);
    if (judgement->regenerates)
        json_set_boolean(payload, "regenerates", true);
    core_record(core, RECORD_TURN_RESUMED, payload);
    if (core->state->turn.plan)
        stages_resume(core, former, judgement->regenerates);
}

static void describe(struct core *core, const struct signal *signal)
{
    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "name", signal->name);
    json_set_copy(payload, "archived", signal->archived);
    json_set_integer(payload, "atMs", core->now_ms);
    json_set_copy(payload, "sender", json_get(signal->json, "sender"));
    core_record(core, RECORD_THREAD_DESCRIBED, payload);
}

static void create_thread(struct core *core, const struct signal *signal)
{
    cJSON *parent = json_copy(signal->parent);
    if (parent)
        json_set_string(parent, "threadId", signal->thread_id);
    if (parent && !json_get(parent, "rootId"))
        json_set_string(parent, "rootId", signal->thread_id);
    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "owner", signal->sender.user);
    json_set(payload, "parent", parent);
    /* An agent's memory outlives the thread, and another user may choose the same id later. No two
     * threads begin under one token. */
    if (signal->sender.user) {
        char uuid[UUID_BYTES];
        uuid_derive(uuid, core->token);
        json_set_string(payload, "upstreamThreadId", uuid);
    }
    core_record(core, RECORD_THREAD_CREATED, payload);
}

static void admit(struct core *core, const struct signal *signal, struct judgement *judgement)
{
    if (core->state->offset == 0)
        create_thread(core, signal);
    LIST_EACH (const struct answer, answer, &judgement->answers)
        admit_answer(core, signal, answer);
    LIST_EACH (const struct message, result, &judgement->results)
        calls_finish(core, state_find_call(core->state, result->tool_call_id), result);
    if (speaks_for_client(signal))
        admit_client(core, signal, judgement);

    if (judgement->history.count)
        core_record(core, RECORD_HISTORY_ADDED, payload_with_messages(&judgement->history));
    if (judgement->rewind_id)
        rewind_thread(core, judgement);
    if (judgement->resumes_turn)
        resume_turn(core, judgement);
    if (signal->content)
        queue_content(core, signal, signal->content, judgement);
    else if (signal->events)
        admit_events(core, signal, judgement);
    else if (judgement->messages.count || judgement->starts_turn)
        queue_messages(core, signal, judgement);
    record_acceptance(core, signal, judgement);
}

static bool awaits_only_client(const struct state *state)
{
    return state_count_calls(state, CALL_AWAITS_CLIENT) &&
           !state_count_calls(state, CALL_ALLOWED) && !state_has_open_interrupt(state) &&
           !state_has_questions(state);
}

static void supersede(struct core *core, const struct signal *signal,
                      const struct judgement *judgement)
{
    /* A run with no message hands the calls back to the upstream agent as they are. */
    if (signal->type == SIGNAL_RUN && judgement->messages.count == 0)
        turn_complete(core);
    else
        turn_cancel(core, "superseded", "The client sent a new message without answering.", false);
}

static void send_verdict(struct core *core, const struct verdict *verdict, const char *ticket)
{
    cJSON *json = verdict_to_json(verdict, ticket);
    batch_add(&core->batch, ENTRY_VERDICT, json);
    json_free(json);
}

void core_refuse_signal(struct core *core, const char *ticket, const struct error *error)
{
    send_verdict(core, &(struct verdict){VERDICT_REFUSED, .refusal = *error}, ticket);
}

/* A child's turn is as deep as its parent's, and what they tell each other changes neither. */
static void take_depth(struct core *core, const struct signal *signal,
                       const struct judgement *judgement)
{
    const cJSON *cause = signal->parent ? signal->json : json_first(signal->events);
    core->signal_depth = json_get_integer(cause, "causationDepth", 0);
    if (judgement->starts_turn || (!signal->events && !signal_is_internal(signal)))
        core->turn_depth = core->signal_depth;
}

void core_signal(struct core *core, const char *ticket, const char *json, size_t length,
                 int64_t now_ms)
{
    core_tick(core, now_ms);
    struct judgement judgement = {.verdict.kind = VERDICT_REFUSED};
    cJSON *parsed = json_parse_stored(json, length, &judgement.verdict.refusal);
    struct signal *signal = parsed ? signal_parse_stored(parsed, &judgement.verdict.refusal) : NULL;
    if (signal) {
        expiry_before_signal(core, signal);
        judge(&judgement, core->state, core->agents, signal);
    }

    bool accepted = signal && judgement.verdict.kind == VERDICT_ACCEPTED;
    if (accepted)
        take_depth(core, signal, &judgement);
    if (accepted && signal->type == SIGNAL_DESCRIBE)
        describe(core, signal);
    else if (accepted && signal->type == SIGNAL_REPORT)
        children_hear(core, signal);
    else if (accepted)
        admit(core, signal, &judgement);
    send_verdict(core, &judgement.verdict, ticket);

    if (accepted && judgement.stops)
        turn_stop(core, signal->wants_summary);
    else if (accepted && judgement.interrupts)
        turn_cancel(core, "interrupted", "A new message interrupted the turn.", false);
    else if (accepted && judgement.starts_turn && !judgement.steers &&
             awaits_only_client(core->state))
        supersede(core, signal, &judgement);
    turn_advance(core);
    judgement_free(&judgement);
    signal_free(signal);
}
