#include "view/chat/chat_reply.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/json/json_build.h"
#include "base/memory.h"
#include "base/text.h"
#include "view/chat/chat_held.h"
#include "view/chat/chat_value.h"

enum {
    DELTA_FRAME_BYTES = 96 /* of a chunk around its text, as a rule */
};

struct chat_reply {
    struct chat_reply_settings settings;
    struct chat_held held;
    char *id; /* NULL for a message that the client had */
    bool has_started;
    char *message_id; /* as its metadata last had it */
};

struct chat_reply *chat_reply_create(struct chat_reply_settings settings, const cJSON *held,
                                     const char *id)
{
    struct chat_reply *reply = memory_allocate(sizeof *reply);
    *reply = (struct chat_reply){settings, .id = held ? NULL : memory_copy_string(id)};
    chat_held_read(&reply->held, held);
    return reply;
}

void chat_reply_free(struct chat_reply *reply)
{
    if (!reply)
        return;
    chat_held_free(&reply->held);
    free(reply->message_id);
    free(reply->id);
    free(reply);
}

void chat_send(const struct chat_reply_settings *settings, cJSON *chunk)
{
    struct buffer text = {0};
    json_write(&text, chunk);
    settings->sink(settings->context, text.data, text.length);
    buffer_free(&text);
    json_free(chunk);
}

/* Takes `members` over, which may be NULL. */
static void send_chunk(struct chat_reply *reply, const char *type, cJSON *members)
{
    cJSON *chunk = members ? members : cJSON_CreateObject(), *name = cJSON_CreateString(type);
    json_set_key(name, "type");
    json_insert(chunk, chunk->child, name);
    chat_send(&reply->settings, chunk);
}

static void start_message(struct chat_reply *reply)
{
    if (!reply->has_started)
        send_chunk(reply, "start", json_build("{messageId: %s}", reply->id));
    reply->has_started = true;
}

/* One that is still empty serves. */
static void start_step(struct chat_reply *reply)
{
    if (chat_held_has_empty_step(&reply->held))
        return;
    send_chunk(reply, "start-step", NULL);
    chat_held_start_step(&reply->held);
}

/* Leaves the chunk's object open. */
static void write_text_chunk(struct buffer *chunk, const struct chat_held_part *held,
                             const char *phase)
{
    const char *kind = held->kind == CHAT_TEXT ? "text-" : "reasoning-";
    buffer_append_string(chunk, "{\"type\":\"");
    buffer_append_string(chunk, kind);
    buffer_append_string(chunk, phase);
    buffer_append_string(chunk, "\",\"id\":\"");
    buffer_append_string(chunk, kind);
    buffer_append_integer(chunk, (int64_t)held->ordinal);
    buffer_append_byte(chunk, '"');
}

static void send_written(struct chat_reply *reply, struct buffer *chunk)
{
    buffer_append_byte(chunk, '}');
    reply->settings.sink(reply->settings.context, chunk->data, chunk->length);
    buffer_free(chunk);
}

static void send_text_chunk(struct chat_reply *reply, const struct chat_held_part *held,
                            const char *phase)
{
    struct buffer chunk = {0};
    write_text_chunk(&chunk, held, phase);
    send_written(reply, &chunk);
}

/* There is one for each token, so it is written without a tree. */
static void send_delta(struct chat_reply *reply, struct chat_held_part *held, const char *text,
                       size_t length)
{
    if (!length)
        return;
    buffer_append(&held->text, text, length);
    const char *delta = held->text.data + held->text.length - length;
    struct buffer chunk = {0};
    buffer_reserve(&chunk, DELTA_FRAME_BYTES + length);
    if (held->kind == CHAT_CALL) {
        buffer_append_string(&chunk, "{\"type\":\"tool-input-delta\"");
        json_write_string_member(&chunk, "toolCallId", held->id);
        json_write_string_member(&chunk, "inputTextDelta", delta);
    } else {
        write_text_chunk(&chunk, held, "delta");
        json_write_string_member(&chunk, "delta", delta);
    }
    send_written(reply, &chunk);
}

/* Text that goes on after its end gets a second part. */
static void show_text(struct chat_reply *reply, struct chat_held_part *held,
                      const struct message *message)
{
    const char *rest = buffer_string(&message->text) + held->text.length;
    memory_replace_string(&held->id, message->id);
    if (rest[0] && !held->is_open) {
        send_text_chunk(reply, held, "start");
        held->is_open = true;
    }
    send_delta(reply, held, rest, strlen(rest));
    if (held->is_open && !message->open) {
        send_text_chunk(reply, held, "end");
        held->is_open = false;
    }
}

static void show_activity(struct chat_reply *reply, struct chat_held_part *held,
                          const struct chat_part *part)
{
    const struct message *message = part->message;
    uint64_t hash = json_hash(json_hash(HASH_START, message->extra), message->parts);
    if (hash != held->hash)
        chat_send(&reply->settings, chat_part_activity(part));
    held->hash = hash;
}

static void stream_input(struct chat_reply *reply, struct chat_held_part *held,
                         const struct chat_part *part)
{
    if (!held->is_open || !chat_held_is_start_of(held, part->arguments)) {
        send_chunk(reply, "tool-input-start",
                   json_build("{toolCallId: %s, toolName: %s}", part->id, part->name));
        buffer_truncate(&held->text, 0);
    }
    held->is_open = true;
    held->state = CHAT_CALL_STREAMING;
    const char *rest = part->arguments + held->text.length;
    send_delta(reply, held, rest, strlen(rest));
}

/* The SDK runs the tool if `is_clients`. It would make a second part for one of an earlier step. */
static void send_input(struct chat_reply *reply, struct chat_held_part *held,
                       const struct chat_part *part, bool is_clients)
{
    if (chat_held_is_in_last_step(&reply->held, held))
        send_chunk(reply, "tool-input-available",
                   json_build("{toolCallId: %s, toolName: %s, input: %p, providerExecuted: %p}",
                              part->id, part->name, chat_part_input(part),
                              cJSON_CreateBool(!is_clients)));
    buffer_truncate(&held->text, 0);
    buffer_append_string(&held->text, part->arguments ? part->arguments : "");
    held->is_open = false;
    held->state = CHAT_CALL_RUNNING;
}

static void ask_approval(struct chat_reply *reply, struct chat_held_part *held, const char *id,
                         const char *reason)
{
    send_chunk(reply, "tool-approval-request",
               json_build("{toolCallId: %s, approvalId: %s, reason: %p}", held->id, id,
                          reason ? cJSON_CreateString(reason) : NULL));
    memory_replace_string(&held->approval_id, id);
}

/* Takes `reason` over. Only version 7 can be told an answer that was given elsewhere. */
static void send_denial(struct chat_reply *reply, struct chat_held_part *held, cJSON *reason)
{
    if (!held->approval_id)
        ask_approval(reply, held, held->id, NULL);
    if (reply->settings.is_version_7)
        send_chunk(reply, "tool-approval-response",
                   json_build("{approvalId: %s, approved: false, reason: %p}", held->approval_id,
                              json_copy(reason)));
    send_chunk(reply, "tool-output-denied", json_build("{toolCallId: %s}", held->id));
    json_free(reason);
}

static void show_result(struct chat_reply *reply, struct chat_held_part *held,
                        const struct chat_part *part)
{
    const struct message *result = part->result;
    uint64_t hash =
        json_hash(hash_bytes(HASH_START, result->text.data, result->text.length), result->parts);
    if (held->state == part->state && held->hash == hash)
        return;
    held->hash = hash;
    bool fails = part->state == CHAT_CALL_ERROR;
    if (part->state == CHAT_CALL_DENIED)
        send_denial(reply, held, chat_value_of_result(result));
    else
        send_chunk(reply, fails ? "tool-output-error" : "tool-output-available",
                   json_build("{toolCallId: %s, %s: %p, providerExecuted: %p}", part->id,
                              fails ? "errorText" : "output", chat_value_of_result(result),
                              cJSON_CreateBool(!part->is_clients)));
}

static bool is_wait(enum chat_call_state state)
{
    return state == CHAT_CALL_AWAITS_CLIENT || state == CHAT_CALL_AWAITS_APPROVAL;
}

static void show_wait(struct chat_reply *reply, struct chat_held_part *held,
                      const struct chat_part *part)
{
    const char *approval_id = json_get_string(part->interrupt, "id");
    if (held->state == part->state && (!approval_id || text_equal(held->approval_id, approval_id)))
        return;
    send_input(reply, held, part, part->is_clients);
    if (approval_id)
        ask_approval(reply, held, approval_id, json_get_string(part->interrupt, "message"));
    held->state = part->state;
}

static void show_call(struct chat_reply *reply, struct chat_held_part *held,
                      const struct chat_part *part, bool is_awake, bool rechecks)
{
    if (part->state == CHAT_CALL_STREAMING) {
        if (chat_held_is_in_last_step(&reply->held, held))
            stream_input(reply, held, part);
    } else if (is_wait(part->state) && !is_awake) {
        show_wait(reply, held, part);
    } else if (!part->result) {
        /* What was approved stays so while it runs, as with the SDK's own server. */
        bool stays = is_awake && (is_wait(part->state) || held->state == CHAT_CALL_ANSWERED);
        if (held->state == CHAT_CALL_STREAMING || (held->state != part->state && !stays))
            send_input(reply, held, part, false);
    } else if (held->state != part->state || rechecks) {
        /* An approver may have edited the arguments. */
        if (held->state < CHAT_CALL_OUTPUT &&
            (held->state == CHAT_CALL_STREAMING ||
             !text_equal(buffer_string(&held->text), part->arguments)))
            send_input(reply, held, part, false);
        show_result(reply, held, part);
        held->state = part->state;
    }
}

/* A member's call, or an interrupt, has no result in this thread. Its answer takes that place. */
static void settle_guest(struct chat_reply *reply, struct chat_held_part *held,
                         const struct state *state)
{
    const cJSON *answer = table_get(&state->history.answers, held->approval_id);
    const cJSON *payload = json_get(answer, "payload");
    const char *reason = json_get_string(payload, "reason");
    bool is_granted = text_equal(json_get_string(answer, "status"), "resolved") &&
                      json_get_boolean(payload, "approved", true);
    if (is_granted)
        send_chunk(reply, "tool-output-available",
                   json_build("{toolCallId: %s, output: %p}", held->id,
                              payload ? chat_value_clean(json_copy(payload)) : cJSON_CreateNull()));
    else
        send_denial(reply, held, reason ? cJSON_CreateString(reason) : NULL);
    held->state = is_granted ? CHAT_CALL_OUTPUT : CHAT_CALL_DENIED;
}

static bool retract(struct chat_reply *reply, const struct chat_answer *answer)
{
    const struct chat_held_part *stale = chat_held_match(&reply->held, answer);
    if (!stale)
        return true;
    if (!reply->settings.is_version_7 || !chat_held_is_in_last_step(&reply->held, stale))
        return false;
    send_chunk(reply, "reset-step", NULL);
    chat_held_drop_last_step(&reply->held);
    return chat_held_match(&reply->held, answer) == NULL;
}

static void send_metadata(struct chat_reply *reply, const struct chat_answer *answer)
{
    send_chunk(reply, "message-metadata",
               json_build("{messageMetadata: %p}", chat_answer_metadata(answer)));
}

static void show_metadata(struct chat_reply *reply, const struct chat_answer *answer)
{
    const char *id = answer->last ? answer->last->id : NULL;
    if (id ? text_equal(reply->message_id, id) : !reply->message_id)
        return;
    memory_replace_string(&reply->message_id, id);
    send_metadata(reply, answer);
}

bool chat_reply_show(struct chat_reply *reply, const struct chat_answer *answer,
                     const struct state *state, bool rechecks)
{
    if (answer->parts.count || !reply->id)
        start_message(reply);
    if (!retract(reply, answer))
        return false;
    bool keeps_guest = false;
    LIST_EACH (struct chat_held_part, held, &reply->held.parts) {
        keeps_guest |= !held->is_matched;
        if (!held->is_matched && held->approval_id && held->state < CHAT_CALL_OUTPUT)
            settle_guest(reply, held, state);
    }
    size_t counts[CHAT_REASONING + 1] = {0};
    LIST_EACH (const struct chat_part, part, &answer->parts) {
        struct chat_held_part *held = chat_held_find(&reply->held, part, counts);
        if (!held && part->kind == CHAT_CALL && !part->message && state->awake)
            continue;
        /* The SDK would never send an answer from before the guest's step, which a replay drops. */
        if (held && keeps_guest && is_wait(part->state) && !state->awake &&
            !chat_held_is_in_last_step(&reply->held, held))
            return false;
        if (!held && part->starts_step)
            start_step(reply);
        if (!held)
            held = chat_held_add(&reply->held, part->kind, part->id);
        if (part->kind == CHAT_CALL)
            show_call(reply, held, part, state->awake, rechecks);
        else if (part->kind == CHAT_ACTIVITY)
            show_activity(reply, held, part);
        else
            show_text(reply, held, part->message);
    }
    show_metadata(reply, answer);
    return true;
}

bool chat_reply_can_continue(const struct chat_reply *reply, const struct event *delta)
{
    const struct chat_held_part *held = list_last(&reply->held.parts);
    bool is_call = delta->type == EVENT_TOOL_CALL_ARGS;
    return held && held->is_open && (held->kind == CHAT_CALL) == is_call &&
           text_equal(held->id, delta->id);
}

void chat_reply_continue(struct chat_reply *reply, const char *text, size_t length)
{
    struct chat_held_part *held = list_last(&reply->held.parts);
    assert(held && held->is_open);
    send_delta(reply, held, text, length);
}

void chat_reply_end(struct chat_reply *reply, const struct chat_answer *answer)
{
    start_message(reply);
    bool adds_step =
        answer->ends_with_step || (!answer->is_open && chat_held_ends_with_calls(&reply->held));
    if (adds_step)
        start_step(reply);
    /* The SDK shows a new step only with the next chunk that changes the message. */
    send_metadata(reply, answer);
}

void chat_reply_begin(struct chat_reply *reply, const struct chat_answer *answer)
{
    if (!reply->has_started && !answer->parts.count)
        chat_reply_end(reply, answer);
}
