#include "agui/snapshot.h"

#include "base/text.h"

struct incoming {
    struct list messages;
    struct table by_id;
    bool has_reasoning;
    bool has_activity;
};

/* Deltas go on into a message that is overwritten while it is open. */
static void keep_open(struct message *message, const struct message *old)
{
    message->open = old->open && message->role != ROLE_ACTIVITY;
    LIST_EACH (const struct tool_call, old_call, &old->calls) {
        LIST_EACH (struct tool_call, call, &message->calls)
            call->open |= old_call->open && text_equal(call->id, old_call->id);
    }
}

static void parse(struct incoming *incoming, const struct transcript *transcript,
                  const cJSON *messages)
{
    JSON_EACH (json, messages) {
        struct error error;
        struct message *message = message_parse(json, MESSAGE_SHOWN, &error);
        if (!message || table_get(&incoming->by_id, message->id)) {
            message_free(message);
            continue;
        }
        struct message *old = transcript_find(transcript, message->id);
        /* An agent that repeats a cut answer drops its metadata, and it is no more whole for that.
         */
        if (old && message_same_content(old, message))
            message_set_cut(message, message_cut(old));
        /* Agents repeat the whole conversation, and only what differs should be journaled. */
        if (old && message_equal(old, message)) {
            message_free(message);
            message = old;
        } else if (old) {
            keep_open(message, old);
        }
        list_append(&incoming->messages, message);
        table_put(&incoming->by_id, message->id, message);
        incoming->has_reasoning |= message->role == ROLE_REASONING;
        incoming->has_activity |= message->role == ROLE_ACTIVITY;
    }
}

static void merge(struct list *merged, const struct transcript *transcript,
                  const struct incoming *incoming)
{
    LIST_EACH (struct message, old, &transcript->messages) {
        struct message *message = table_get(&incoming->by_id, old->id);
        if (message)
            list_append(merged, message);
        else if (old->role == ROLE_REASONING
                     ? !incoming->has_reasoning
                     : old->role == ROLE_ACTIVITY && !incoming->has_activity)
            list_append(merged, old);
    }
    LIST_EACH (struct message, message, &incoming->messages) {
        if (!transcript_find(transcript, message->id))
            list_append(merged, message);
    }
}

/* Behind the caller's other results, but before the reasoning of whatever comes next. */
static void move_result(struct list *messages, struct message *result, const struct message *caller)
{
    list_remove(messages, result);
    size_t place = SIZE_MAX;
    size_t index = list_index(messages, caller) + 1;
    for (const struct message *next; (next = list_at(messages, index)); index++) {
        if (next->role == ROLE_TOOL)
            place = SIZE_MAX;
        else if (!message_is_aside(next))
            break;
        else if (next->role == ROLE_REASONING && place == SIZE_MAX)
            place = index;
    }
    list_insert(messages, place == SIZE_MAX ? index : place, result);
}

static void gather_results(struct list *messages)
{
    struct table callers = {0};
    struct table answered = {0};
    struct list strays = {0};
    const struct message *latest = NULL;
    LIST_EACH (struct message, message, messages) {
        LIST_EACH (const struct tool_call, call, &message->calls)
            table_put(&callers, call->id, message);
        if (message->role != ROLE_TOOL)
            latest = message_is_aside(message) ? latest : message;
        else if (latest && table_get(&callers, message->tool_call_id) == latest)
            table_add(&answered, message->tool_call_id);
        else
            list_append(&strays, message);
    }
    LIST_EACH (struct message, result, &strays) {
        const struct message *caller = table_get(&callers, result->tool_call_id);
        if (caller && table_add(&answered, result->tool_call_id))
            move_result(messages, result, caller);
    }
    list_free(&strays);
    table_free(&answered);
    table_free(&callers);
}

void snapshot_apply(struct transcript *transcript, const cJSON *messages)
{
    struct incoming incoming = {0};
    struct list merged = {0};
    parse(&incoming, transcript, messages);
    merge(&merged, transcript, &incoming);
    gather_results(&merged);
    transcript_replace_tail(transcript, 0, &merged);
    list_free(&merged);
    list_free(&incoming.messages);
    table_free(&incoming.by_id);
}
