#include "agui/transcript.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"

struct message *transcript_find(const struct transcript *transcript, const char *id)
{
    return id ? table_get(&transcript->by_id, id) : NULL;
}

/* Searches from the end, where the calls that are still changing are. */
static struct tool_call *find_call(const struct transcript *transcript, const char *id,
                                   size_t *owner_index)
{
    if (!id || !table_get(&transcript->call_ids, id))
        return NULL;
    for (size_t index = transcript->messages.count; index-- > 0;) {
        const struct message *message = transcript->messages.items[index];
        LIST_EACH (struct tool_call, call, &message->calls) {
            if (text_equal(call->id, id)) {
                *owner_index = index;
                return call;
            }
        }
    }
    return NULL;
}

struct tool_call *transcript_find_call(const struct transcript *transcript, const char *id)
{
    size_t owner_index;
    return find_call(transcript, id, &owner_index);
}

static size_t place_of(const struct transcript *transcript, const struct message *message)
{
    size_t index;
    if (message->role != ROLE_TOOL || !find_call(transcript, message->tool_call_id, &index))
        return transcript->messages.count;
    const struct message *next;
    do
        next = list_at(&transcript->messages, ++index);
    while (next && (next->role == ROLE_TOOL || next->role == ROLE_ACTIVITY));
    return index;
}

void transcript_put(struct transcript *transcript, struct message *message)
{
    struct message *old = transcript_find(transcript, message->id);
    if (old)
        transcript->messages.items[list_index(&transcript->messages, old)] = message;
    else
        list_insert(&transcript->messages, place_of(transcript, message), message);
    table_put(&transcript->by_id, message->id, message);
    LIST_EACH (const struct tool_call, call, &message->calls)
        table_add(&transcript->call_ids, call->id);
    message_free(old);
}

static void discard(struct transcript *transcript, struct message *message)
{
    list_remove(&transcript->messages, message);
    table_remove(&transcript->by_id, message->id);
    message_free(message);
}

void transcript_remove(struct transcript *transcript, const char *id)
{
    struct message *message = transcript_find(transcript, id);
    if (message)
        discard(transcript, message);
}

void transcript_rewind(struct transcript *transcript, const char *id)
{
    size_t count = list_index(&transcript->messages, transcript_find(transcript, id));
    while (transcript->messages.count > count)
        discard(transcript, list_last(&transcript->messages));
}

static struct message *find_or_add(struct transcript *transcript, const char *id,
                                   enum message_role role, const char *text)
{
    struct message *message = transcript_find(transcript, id);
    if (!message) {
        message = message_create(id, role, text);
        transcript_put(transcript, message);
    }
    return message;
}

static void continue_message(struct transcript *transcript, const struct event *event)
{
    struct message *message = transcript_find(transcript, event->id);
    if (!message)
        return;
    message->open = event_is_delta(event);
    if (message->open) {
        message->has_text = true;
        buffer_append_string(&message->text, event->text);
    }
}

static void continue_call(struct transcript *transcript, const struct event *event)
{
    struct tool_call *call = transcript_find_call(transcript, event->id);
    if (!call)
        return;
    call->open = event_is_delta(event);
    if (call->open)
        buffer_append_string(&call->arguments, event->text);
}

static void add_result(struct transcript *transcript, const struct event *event)
{
    if (transcript_find(transcript, event->id))
        return;
    struct message *message = message_create(event->id, ROLE_TOOL, event->text);
    message->tool_call_id = memory_copy_string(event->owner_id);
    if (!event->text)
        message->parts = json_copy(event->value);
    transcript_put(transcript, message);
}

static void end_span(struct transcript *transcript, const char *id)
{
    for (size_t index = 0; index < transcript->spans.count; index++) {
        if (text_equal(transcript->spans.items[index], id)) {
            free(list_remove_at(&transcript->spans, index));
            return;
        }
    }
}

void transcript_apply(struct transcript *transcript, const struct event *event)
{
    switch (event->type) {
    case EVENT_TEXT_MESSAGE_START:
        find_or_add(transcript, event->id, ROLE_ASSISTANT, "")->open = true;
        break;
    case EVENT_REASONING_MESSAGE_START:
        find_or_add(transcript, event->id, ROLE_REASONING, "")->open = true;
        break;
    case EVENT_TEXT_MESSAGE_CONTENT:
    case EVENT_TEXT_MESSAGE_END:
    case EVENT_REASONING_MESSAGE_CONTENT:
    case EVENT_REASONING_MESSAGE_END:
        continue_message(transcript, event);
        break;
    case EVENT_REASONING_START:
        list_append(&transcript->spans, memory_copy_string(event->id));
        break;
    case EVENT_REASONING_END:
        end_span(transcript, event->id);
        break;
    case EVENT_TOOL_CALL_START: {
        struct message *owner = find_or_add(transcript, event->owner_id, ROLE_ASSISTANT, NULL);
        message_add_call(owner, event->id, event->text)->open = true;
        table_add(&transcript->call_ids, event->id);
        break;
    }
    case EVENT_TOOL_CALL_ARGS:
    case EVENT_TOOL_CALL_END:
        continue_call(transcript, event);
        break;
    case EVENT_TOOL_CALL_RESULT:
        add_result(transcript, event);
        break;
    case EVENT_STATE_SNAPSHOT:
        json_replace(&transcript->state, event->value);
        break;
    case EVENT_CUSTOM:
        break;
    }
}

static void reopen_item(const struct event *start, enum event_type delta_type,
                        const struct buffer *text, transcript_visitor *visit, void *context)
{
    visit(context, start);
    if (text->length)
        visit(context, &(struct event){delta_type, start->id, .text = text->data});
}

void transcript_reopen(const struct transcript *transcript, transcript_visitor *visit,
                       void *context)
{
    LIST_EACH (const char, span, &transcript->spans)
        visit(context, &(struct event){EVENT_REASONING_START, .id = span});
    LIST_EACH (const struct message, message, &transcript->messages) {
        bool reasons = message->role == ROLE_REASONING;
        struct event start = {reasons ? EVENT_REASONING_MESSAGE_START : EVENT_TEXT_MESSAGE_START,
                              message->id, .text = message_role_name(message->role)};
        if (message->open)
            reopen_item(&start,
                        reasons ? EVENT_REASONING_MESSAGE_CONTENT : EVENT_TEXT_MESSAGE_CONTENT,
                        &message->text, visit, context);
        LIST_EACH (const struct tool_call, call, &message->calls) {
            start = (struct event){EVENT_TOOL_CALL_START, call->id, message->id, call->name, NULL};
            if (call->open)
                reopen_item(&start, EVENT_TOOL_CALL_ARGS, &call->arguments, visit, context);
        }
    }
}

void transcript_close(const struct transcript *transcript, transcript_visitor *visit, void *context)
{
    LIST_EACH (const struct message, message, &transcript->messages) {
        enum event_type end =
            message->role == ROLE_REASONING ? EVENT_REASONING_MESSAGE_END : EVENT_TEXT_MESSAGE_END;
        if (message->open)
            visit(context, &(struct event){end, .id = message->id});
        LIST_EACH (const struct tool_call, call, &message->calls) {
            if (call->open)
                visit(context, &(struct event){EVENT_TOOL_CALL_END, .id = call->id});
        }
    }
    for (size_t index = transcript->spans.count; index-- > 0;)
        visit(context, &(struct event){EVENT_REASONING_END, .id = transcript->spans.items[index]});
}

void transcript_free(struct transcript *transcript)
{
    message_list_free(&transcript->messages);
    table_free(&transcript->by_id);
    table_free(&transcript->call_ids);
    LIST_EACH (char, span, &transcript->spans)
        free(span);
    list_free(&transcript->spans);
    json_free(transcript->state);
    transcript->state = NULL;
}
