#include "agui/apply.h"

#include "agui/items.h"
#include "agui/json_patch.h"
#include "agui/snapshot.h"
#include "base/memory.h"
#include "base/text.h"

/* A NULL text removes the member. */
static void set_extra(cJSON **extra, const char *key, const char *text)
{
    if (text && !*extra)
        *extra = cJSON_CreateObject();
    if (text)
        json_set_string(*extra, key, text);
    else if (*extra)
        json_remove(*extra, key);
}

static void copy_extra(cJSON **extra, const struct event *event, const char *key)
{
    set_extra(extra, key, json_get_string(event->json, key));
}

static void merge_metadata(cJSON **extra, const struct event *event)
{
    const cJSON *added = json_get(event->json, "metadata");
    if (!added)
        return;
    const cJSON *held = json_get(*extra, "metadata");
    cJSON *metadata = held ? json_copy(held) : cJSON_CreateObject();
    JSON_EACH (member, added)
        json_set_copy(metadata, member->string, member);
    if (!*extra)
        *extra = cJSON_CreateObject();
    json_set(*extra, "metadata", metadata);
}

static struct message *add_message(struct transcript *transcript, const struct event *event,
                                   const char *id, enum message_role role, const char *text)
{
    struct message *message = message_create(id, role, text);
    copy_extra(&message->extra, event, "subagentRunId");
    transcript_put(transcript, message);
    return message;
}

/* Text never goes to an activity. */
static struct message *edit_text_message(struct transcript *transcript, const char *id)
{
    struct message *message = transcript_find(transcript, id);
    return message && message->role != ROLE_ACTIVITY ? transcript_edit(transcript, message) : NULL;
}

static void continue_message(struct transcript *transcript, const struct event *event, bool open)
{
    struct message *message = edit_text_message(transcript, event->id);
    if (!message)
        return;
    message->open = open;
    merge_metadata(&message->extra, event);
    if (event_is_delta(event)) {
        json_replace(&message->parts, NULL);
        message->has_text = true;
        buffer_append_string(&message->text, event->text);
    }
}

static void start_message(struct transcript *transcript, const struct event *event)
{
    enum message_role role = ROLE_ASSISTANT;
    message_role_parse(event->text, &role);
    if (!transcript_find(transcript, event->id))
        copy_extra(&add_message(transcript, event, event->id, role, "")->extra, event, "name");
    continue_message(transcript, event, true);
}

static struct tool_call *edit_call(struct transcript *transcript, const char *id)
{
    transcript_edit(transcript, transcript_find_caller(transcript, id));
    return transcript_find_call(transcript, id);
}

static struct tool_call *add_call(struct transcript *transcript, const struct event *event)
{
    const char *caller_id = event->owner_id ? event->owner_id : event->id;
    struct message *caller = transcript_find(transcript, caller_id);
    if (caller && caller->role != ROLE_ASSISTANT) {
        caller_id = event->id;
        caller = transcript_find(transcript, caller_id);
    }
    if (!caller)
        caller = add_message(transcript, event, caller_id, ROLE_ASSISTANT, NULL);
    if (caller->role != ROLE_ASSISTANT)
        return NULL;
    return transcript_add_call(transcript, transcript_edit(transcript, caller), event->id,
                               event->text);
}

static void start_call(struct transcript *transcript, const struct event *event)
{
    struct tool_call *call = edit_call(transcript, event->id);
    if (call) {
        call->restarted = true;
        memory_replace_string(&call->name, event->text);
    } else if (!(call = add_call(transcript, event))) {
        return;
    }
    call->open = true;
    merge_metadata(&call->extra, event);
}

static void continue_call(struct transcript *transcript, const struct event *event)
{
    struct tool_call *call = edit_call(transcript, event->id);
    if (!call)
        return;
    call->open = event_is_delta(event);
    if (call->open && call->restarted)
        buffer_truncate(&call->arguments, 0);
    if (call->open)
        buffer_append_string(&call->arguments, event->text);
    call->restarted = false;
    merge_metadata(&call->extra, event);
}

static void put_result(struct transcript *transcript, const struct event *event)
{
    const struct message *old = transcript_find(transcript, event->id);
    struct message *message = message_create(event->id, ROLE_TOOL, event->text);
    message->tool_call_id = memory_copy_string(event->owner_id);
    message->parts = event->text ? NULL : json_copy(event->value);
    message->extra = old && old->role == ROLE_TOOL ? json_copy(old->extra) : NULL;
    /* The core's own results follow a record that has all of the message. */
    if (transcript->draft.open)
        copy_extra(&message->extra, event, "subagentRunId");
    merge_metadata(&message->extra, event);
    transcript_put(transcript, message);
}

static void set_encrypted_value(struct transcript *transcript, const struct event *event)
{
    bool is_call = text_equal(json_get_string(event->json, "subtype"), "tool-call");
    struct tool_call *call = is_call ? edit_call(transcript, event->id) : NULL;
    struct message *message = is_call ? NULL : edit_text_message(transcript, event->id);
    if (call || message)
        set_extra(call ? &call->extra : &message->extra, "encryptedValue", event->text);
}

static void put_activity(struct transcript *transcript, const struct event *event)
{
    struct message *message = transcript_find(transcript, event->id);
    bool replaces = !message || json_get_boolean(event->json, "replace", true);
    if (message && message->role == ROLE_ACTIVITY)
        message = transcript_edit(transcript, message);
    else if (replaces)
        message = add_message(transcript, event, event->id, ROLE_ACTIVITY, NULL);
    else
        return;
    if (replaces) {
        json_replace(&message->parts, event->value);
        set_extra(&message->extra, "activityType", event->text);
        copy_extra(&message->extra, event, "subagentRunId");
    }
    merge_metadata(&message->extra, event);
}

static bool patch_activity(struct transcript *transcript, const struct event *event,
                           struct error *error)
{
    struct message *message = transcript_find(transcript, event->id);
    if (!message || message->role != ROLE_ACTIVITY)
        return error_set(error, "invalid_patch", "there is no activity %s", event->id);
    struct json_patcher *trial = json_patch_begin(&message->parts, event->value, error);
    if (!trial)
        return false;
    bool is_object = cJSON_IsObject(message->parts);
    bool needs_copy = transcript->draft.open && !message->drafted;
    json_patch_end(trial, is_object && !needs_copy);
    if (!is_object)
        return error_set(error, "invalid_patch", "an activity's content must stay an object");
    if (needs_copy) {
        message = transcript_edit(transcript, message);
        json_patch_apply(&message->parts, event->value, NULL, error);
    }
    set_extra(&message->extra, "activityType", event->text);
    merge_metadata(&message->extra, event);
    return true;
}

bool apply_event(struct transcript *transcript, const struct event *event, struct error *error)
{
    items_track(transcript, event);
    switch (event->type) {
    case EVENT_TEXT_MESSAGE_START:
    case EVENT_REASONING_MESSAGE_START:
        start_message(transcript, event);
        break;
    case EVENT_TEXT_MESSAGE_CONTENT:
    case EVENT_TEXT_MESSAGE_END:
    case EVENT_REASONING_MESSAGE_CONTENT:
    case EVENT_REASONING_MESSAGE_END:
        continue_message(transcript, event, event_is_delta(event));
        break;
    case EVENT_REASONING_ENCRYPTED_VALUE:
        set_encrypted_value(transcript, event);
        break;
    case EVENT_TOOL_CALL_START:
        start_call(transcript, event);
        break;
    case EVENT_TOOL_CALL_ARGS:
    case EVENT_TOOL_CALL_END:
        continue_call(transcript, event);
        break;
    case EVENT_TOOL_CALL_RESULT:
        put_result(transcript, event);
        break;
    case EVENT_STATE_SNAPSHOT:
        return snapshot_apply_state(transcript, event, error);
    case EVENT_STATE_DELTA:
        return transcript_patch_state(transcript, event->value, error);
    case EVENT_MESSAGES_SNAPSHOT:
        snapshot_apply_messages(transcript, event);
        break;
    case EVENT_ACTIVITY_SNAPSHOT:
        put_activity(transcript, event);
        break;
    case EVENT_ACTIVITY_DELTA:
        return patch_activity(transcript, event, error);
    default:
        break;
    }
    return true;
}
