/* Takes an upstream agent's events into the thread. They are valid as one run, but a client's run
 * may span several, start in the middle of one, and hold messages that the agent has never seen. */
#include "agui/apply.h"
#include "agui/items.h"
#include "agui/usage.h"
#include "base/limits.h"
#include "base/shared_buffer.h"
#include "base/text.h"
#include "core/agent/upstream/pause.h"
#include "core/agent/upstream/upstream_input.h"
#include "core/internal.h"

/* Of the stored events of one attempt. Agents repeat their request, so that is allowed for. */
enum {
    ATTEMPT_BYTES_MAX = 64 * 1024 * 1024,
    ATTEMPT_REPEATS_MAX = 64,
    ATTEMPT_REPEATED_BYTES_MAX = 256 * 1024 * 1024,
};

static void replace_id(struct core *core, cJSON *json, const char *key)
{
    json_set_string(json, key, core_make_id(core, "msg"));
}

/* The message that an event adds to, if it exists. */
static const struct message *target_of(const struct transcript *transcript,
                                       const struct event *event)
{
    const struct message *caller = transcript_find_caller(transcript, event->id);
    switch (event->type) {
    case EVENT_TOOL_CALL_START:
        return caller ? caller
                      : transcript_find(transcript, event->owner_id ? event->owner_id : event->id);
    case EVENT_TOOL_CALL_ARGS:
    case EVENT_TOOL_CALL_END:
        return caller;
    case EVENT_REASONING_ENCRYPTED_VALUE:
        return caller ? caller : transcript_find(transcript, event->id);
    case EVENT_TEXT_MESSAGE_START:
    case EVENT_TEXT_MESSAGE_CONTENT:
    case EVENT_TEXT_MESSAGE_END:
    case EVENT_REASONING_START:
    case EVENT_REASONING_MESSAGE_START:
    case EVENT_REASONING_MESSAGE_CONTENT:
    case EVENT_REASONING_MESSAGE_END:
    case EVENT_REASONING_END:
    case EVENT_ACTIVITY_DELTA:
        return transcript_find(transcript, event->id);
    default:
        return NULL;
    }
}

static const char *subagent_of(const struct message *message)
{
    return json_get_string(message->extra, "subagentRunId");
}

/* A call that starts again stays in its message, and clients refuse one with another owner. */
static bool changes_owner(const struct transcript *transcript, const struct event *event)
{
    if (event->type != EVENT_TOOL_CALL_START)
        return false;
    const struct message *caller = transcript_find_caller(transcript, event->id);
    const struct message *named = transcript_find(transcript, event->owner_id);
    return caller && named && !text_equal(subagent_of(caller), subagent_of(named));
}

/* Returns a copy of the event that every client can take, or NULL if it is fine as it is. */
static cJSON *mend(struct core *core, const struct event *event)
{
    const struct transcript *transcript = &core->state->transcript;
    const struct message *target = target_of(transcript, event);
    const char *subagent_id = json_get_string(event->json, "subagentRunId");
    const char *parent_id = json_get_string(event->json, "parentSubagentRunId");
    const struct message *namesake = transcript_find(transcript, event->id);

    /* Some agents give a result the id of the message that made the call. */
    bool id_taken = event->type == EVENT_TOOL_CALL_RESULT && namesake &&
                    !text_equal(namesake->tool_call_id, event->owner_id);
    bool cannot_call = event->type == EVENT_TOOL_CALL_START && target &&
                       !transcript_find_call(transcript, event->id) &&
                       (target->role == ROLE_ASSISTANT ? target->calls.count >= MESSAGE_CALLS_MAX
                                                       : namesake != NULL);
    bool misattributed = subagent_id && target && !text_equal(subagent_id, subagent_of(target));
    bool misplaced = changes_owner(transcript, event);
    bool parent_gone = parent_id && !items_has_subagent(transcript, parent_id);
    if (!id_taken && !cannot_call && !misattributed && !misplaced && !parent_gone)
        return NULL;

    cJSON *json = json_copy(event->json);
    if (id_taken || cannot_call)
        replace_id(core, json, id_taken ? "messageId" : "parentMessageId");
    if (misattributed)
        json_remove(json, "subagentRunId");
    if (misplaced)
        json_remove(json, "parentMessageId");
    if (parent_gone)
        json_remove(json, "parentSubagentRunId");
    return json;
}

/* A client's run may announce a subagent only once. Its events keep their attribution. */
static bool is_repeated_subagent(const struct core *core, const struct event *event)
{
    if (event->type == EVENT_SUBAGENT_STARTED)
        return table_get(&core->state->subagent_ids, event->id) != NULL;
    return (event->type == EVENT_SUBAGENT_FINISHED || event->type == EVENT_SUBAGENT_ERROR) &&
           !items_has_subagent(&core->state->transcript, event->id);
}

static bool adds_messages(const struct transcript *transcript, const cJSON *messages)
{
    JSON_EACH (message, messages) {
        if (!transcript_find(transcript, json_get_string(message, "id")))
            return true;
    }
    return false;
}

/* Emits a snapshot of the transcript, without the message `except_id` and with those `added`. */
static void emit_snapshot(struct core *core, const char *except_id, const cJSON *added)
{
    const struct transcript *transcript = &core->state->transcript;
    cJSON *messages = cJSON_CreateArray();
    LIST_EACH (const struct message, message, &transcript->messages) {
        if (!text_equal(message->id, except_id))
            json_append(messages, message_to_json(message, MESSAGE_SHOWN));
    }
    JSON_EACH (message, added) {
        if (!transcript_find(transcript, json_get_string(message, "id")))
            json_append(messages, json_copy(message));
    }
    core_event(core, &(struct event){EVENT_MESSAGES_SNAPSHOT, .value = messages});
    json_free(messages);
}

static void retire_stand_ins(struct core *core)
{
    const struct transcript *transcript = &core->state->transcript;
    LIST_EACH (const struct question, question, &core->state->questions) {
        const struct message *stand_in = transcript_find(transcript, question->stand_in_id);
        if (stand_in && transcript_find_result(transcript, stand_in->tool_call_id, stand_in->id))
            emit_snapshot(core, question->stand_in_id, NULL);
    }
}

/* Any snapshot moves such a result behind its call. Unless all clients get one at once, those that
 * join later hold another order than the thread. */
static bool follows_its_result(const struct transcript *transcript, const struct event *event)
{
    if (event->type != EVENT_TOOL_CALL_START || transcript_find_call(transcript, event->id))
        return false;
    LIST_EACH (const struct message, message, &transcript->messages) {
        if (text_equal(message->tool_call_id, event->id))
            return true;
    }
    return false;
}

static void hold_pause_event(struct core *core, const cJSON *json)
{
    if (!core->upstream.pause_events)
        core->upstream.pause_events = cJSON_CreateArray();
    json_append(core->upstream.pause_events, json_copy(json));
    core->upstream.bytes += json_size(json);
}

static void take(struct core *core, struct event event)
{
    if (is_repeated_subagent(core, &event) || shared_state_hold_event(core, &event))
        return;
    cJSON *mended = mend(core, &event);
    if (mended)
        event_read(&event, mended);

    bool is_late_call = follows_its_result(&core->state->transcript, &event);
    struct error error;
    if (event.type != EVENT_STATE_DELTA && event.type != EVENT_ACTIVITY_DELTA)
        core_event(core, &event);
    else if (state_apply_event(core->state, &event, &error))
        batch_add_event(&core->output->batch, &event);
    else
        core_notice(core, error.code, error.message);
    if (is_late_call)
        emit_snapshot(core, NULL, NULL);
    if (event.type == EVENT_TOOL_CALL_RESULT || event.type == EVENT_MESSAGES_SNAPSHOT)
        retire_stand_ins(core);
    json_free(mended);
}

static size_t attempt_bytes_max(const struct core *core)
{
    size_t repeated_bytes = ATTEMPT_REPEATS_MAX * core->upstream.request_bytes;
    if (repeated_bytes > ATTEMPT_REPEATED_BYTES_MAX)
        repeated_bytes = ATTEMPT_REPEATED_BYTES_MAX;
    return ATTEMPT_BYTES_MAX + repeated_bytes;
}

static void report_trimming(struct core *core)
{
    if (!core->upstream.was_trimmed)
        core_notice(core, "event_cut",
                    "a RAW or CUSTOM event, or a rawEvent, was left out: it is above "
                    "limits.snapshotSize, or the run has had too much raw data");
    core->upstream.was_trimmed = true;
}

static bool is_readable(const cJSON *json)
{
    return (int64_t)json_size(json) <= limits.snapshot_bytes;
}

/* Raw data changes nothing in the thread, so it gives way before it can fail a client or the run.
 */
static bool has_room_for_raw(const struct core *core, const cJSON *json)
{
    return core->upstream.bytes <= attempt_bytes_max(core) / 2 && is_readable(json);
}

static void take_what_fits(struct core *core, struct event event)
{
    cJSON *trimmed = NULL;
    if (json_get(event.json, "rawEvent") && event.type != EVENT_MESSAGES_SNAPSHOT &&
        !has_room_for_raw(core, event.json)) {
        trimmed = json_borrow_without(event.json, (const char *[]){"rawEvent", NULL});
        event_read(&event, trimmed);
        report_trimming(core);
    }
    if ((event.type == EVENT_RAW && !has_room_for_raw(core, event.json)) ||
        (event.type == EVENT_CUSTOM && !is_readable(event.json)))
        report_trimming(core);
    else if (event.type == EVENT_CUSTOM && text_equal(event.text, PAUSE_EVENT_NAME))
        hold_pause_event(core, event.json);
    else
        take(core, event);
    json_free(trimmed);
}

static void add_metadata(struct core *core, const char *key, const cJSON *value)
{
    if (!core->upstream.metadata)
        core->upstream.metadata = cJSON_CreateObject();
    json_set_copy(core->upstream.metadata, key, value);
}

/* A client's run has started before the agent's, so all of this goes on its closing event. */
static void take_metadata(struct core *core, const cJSON *envelope)
{
    const cJSON *parent = json_get(envelope, "parentRunId");
    if (parent && !text_equal(parent->valuestring, core->state->turn.parent_run_id))
        add_metadata(core, "agui-gateway.parentRunId", parent);
    JSON_EACH (member, json_get(envelope, "metadata"))
        add_metadata(core, member->string, member);
}

static void take_envelope(struct core *core, const cJSON *json)
{
    bool starts = text_equal(json_get_string(json, "type"), "RUN_STARTED");
    if (starts) {
        json_replace(&core->upstream.ending, NULL);
        json_replace(&core->upstream.metadata, NULL);
        json_replace(&core->upstream.pause_events, NULL);
    }
    take_metadata(core, json);
    if (starts) {
        upstream_close_items(core); /* that a failed run before it has left open */
        if (core->state->questions.count && !core->state->answers_delivered)
            core_record(core, &(struct record){.type = RECORD_ANSWERS_DELIVERED});
        const cJSON *messages = json_get(json_get(json, "input"), "messages");
        if (adds_messages(&core->state->transcript, messages))
            emit_snapshot(core, NULL, messages);
        return;
    }
    /* The response may go on to another run, so only its end says which of these counts. */
    json_replace(&core->upstream.ending, json);
    JSON_EACH (entry, json_get(json, "usage"))
        usage_add(&core->upstream.usage, entry);
}

static void take_input(struct core *core, const struct input *input)
{
    if (input->kind == INPUT_UPSTREAM_RESULT) {
        upstream_finish(core, input->upstream_result);
        return;
    }
    size_t length_before = core->output->batch.lines.length;
    core->upstream.has_changed |= input->kind == INPUT_UPSTREAM_EVENT;
    struct event event;
    if (input->kind == INPUT_UPSTREAM_DELTA) /* it has nothing to mend or to trim */
        core_event(core, input->upstream_delta);
    else if (input->kind == INPUT_UPSTREAM_CURSOR)
        upstream_take_cursor(core, input->upstream_cursor);
    else if (event_read(&event, input->upstream_event))
        take_what_fits(core, event);
    else
        take_envelope(core, input->upstream_event);

    core->upstream.bytes += core->output->batch.lines.length - length_before;
    if (core->upstream.bytes > attempt_bytes_max(core)) {
        struct upstream_result result = {.failed = true, .sent = true};
        error_set(&result.error, "upstream_malformed",
                  "the agent's answer is longer than %zu bytes", attempt_bytes_max(core));
        upstream_finish(core, &result);
    } else if (input->kind == INPUT_UPSTREAM_DELTA) {
        upstream_open_splice(core, input->upstream_delta,
                             attempt_bytes_max(core) - core->upstream.bytes);
    }
}

static void make_request(struct core *core, struct effect_request *request)
{
    request->upstream = core->agent->upstream;
    request->run_id = core->state->turn.upstream_run_id;
    request->upstream_thread_id = state_upstream_thread_id(core->state, core->thread_id);
    if (core->state->turn.cursor)
        upstream_make_resumption(core, request);
    else
        upstream_input_write(&request->pieces, &request->body, core->state, core->thread_id);
    buffer_append_string(&request->label, "the agent");
    core->upstream.request_bytes =
        shared_buffer_list_length(&request->pieces) + request->body.length;
}

const struct agent_kind upstream_agent = {upstream_ask, make_request,
                                          take_input,   upstream_recover,
                                          upstream_cut, .stopped = upstream_close_calls};
