#include "agui/follower.h"

#include <string.h>

#include "base/text.h"

static bool starts_with(const struct buffer *whole, const struct buffer *start)
{
    return start->length <= whole->length &&
           memcmp(buffer_string(whole), buffer_string(start), start->length) == 0;
}

/* Clients differ on what more arguments do to a call that has ended. */
static bool call_leads_to(const struct tool_call *shown, const struct message *source)
{
    LIST_EACH (const struct tool_call, call, &source->calls) {
        if (text_equal(call->id, shown->id))
            return text_equal(call->name, shown->name) &&
                   starts_with(&call->arguments, &shown->arguments) &&
                   (shown->open || call->arguments.length == shown->arguments.length);
    }
    return false;
}

static bool leads_to(const struct message *shown, const struct message *source)
{
    if (!source || source->role != shown->role)
        return false;
    if (shown->role == ROLE_TOOL)
        return message_same_content(shown, source);
    LIST_EACH (const struct tool_call, call, &shown->calls) {
        if (!call_leads_to(call, source))
            return false;
    }
    return starts_with(&source->text, &shown->text);
}

bool follower_retract(struct transcript *shown, const struct transcript *source,
                      items_visitor *visit, void *context)
{
    LIST_EACH (const struct message, message, &shown->messages) {
        if (leads_to(message, transcript_find(source, message->id)))
            continue;
        /* What stayed open would lose its end, so it goes too, and is shown anew. */
        items_close(shown, visit, context);
        transcript_free(shown);
        return true;
    }
    return false;
}

static void show_call(const struct transcript *shown, const struct message *message,
                      const struct tool_call *call, items_visitor *visit, void *context)
{
    if (!transcript_find_call(shown, call->id) && !transcript_find(shown, call->id))
        visit(context,
              &(struct event){EVENT_TOOL_CALL_START, call->id, message->id, .text = call->name});
    const struct tool_call *held = transcript_find_call(shown, call->id);
    /* Of calls that share an id, clients can hold only the first. */
    if (!held || !held->open ||
        !text_equal(transcript_find_caller(shown, call->id)->id, message->id))
        return;
    if (call->arguments.length > held->arguments.length)
        visit(context, &(struct event){EVENT_TOOL_CALL_ARGS, call->id,
                                       .text = call->arguments.data + held->arguments.length});
    if (!call->open)
        visit(context, &(struct event){EVENT_TOOL_CALL_END, .id = call->id});
}

void follower_show(const struct transcript *shown, const struct message *message,
                   items_visitor *visit, void *context)
{
    const char *id = message->id;
    const struct message *held = transcript_find(shown, id);
    if (held && (held->role != ROLE_ASSISTANT || !starts_with(&message->text, &held->text)))
        return;
    size_t length = held ? held->text.length : 0;
    bool grows = message->text.length > length, is_open = held && held->open;
    if (grows && !is_open)
        visit(context, &(struct event){EVENT_TEXT_MESSAGE_START, id, .text = "assistant"});
    if (grows)
        visit(context,
              &(struct event){EVENT_TEXT_MESSAGE_CONTENT, id, .text = message->text.data + length});
    if ((grows || is_open) && !message->open)
        visit(context, &(struct event){EVENT_TEXT_MESSAGE_END, .id = id});
    LIST_EACH (const struct tool_call, call, &message->calls)
        show_call(shown, message, call, visit, context);
}

static void show_result(const struct transcript *shown, const struct message *result,
                        items_visitor *visit, void *context)
{
    if (!transcript_find(shown, result->id) && transcript_find_call(shown, result->tool_call_id))
        visit(context, &(struct event){EVENT_TOOL_CALL_RESULT, result->id, result->tool_call_id,
                                       result->has_text ? buffer_string(&result->text) : NULL,
                                       .value = result->parts});
}

/* Visits an event of this type for each step that is open in `from` alone. */
static void match_steps(const struct transcript *from, const struct transcript *other,
                        enum event_type type, items_visitor *visit, void *context)
{
    cJSON *names = cJSON_CreateArray();
    LIST_EACH (const cJSON, opener, &from->openers) {
        const char *name = json_get_string(opener, "stepName");
        if (name && !json_get(opener, "subagentRunId") && !items_has_step(other, name))
            json_append(names, cJSON_CreateString(name));
    }
    JSON_EACH (name, names)
        visit(context, &(struct event){type, .id = name->valuestring});
    json_free(names);
}

void follower_catch_up(const struct transcript *shown, const struct transcript *source,
                       size_t first_position, items_visitor *visit, void *context)
{
    const struct message *message;
    for (size_t index = first_position; (message = list_at(&source->messages, index)); index++) {
        if (message->role == ROLE_ASSISTANT)
            follower_show(shown, message, visit, context);
        else if (message->role == ROLE_TOOL)
            show_result(shown, message, visit, context);
    }
    match_steps(shown, source, EVENT_STEP_FINISHED, visit, context);
    match_steps(source, shown, EVENT_STEP_STARTED, visit, context);
}
