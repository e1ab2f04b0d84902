#include "agui/items.h"

#include <assert.h>

#include "base/memory.h"
#include "base/text.h"

/* In the order in which they are closed: each kind may lie within the later ones. The first row for
 * a kind has the event that ends an item which was cut short. */
static const struct kind {
    enum event_type start;
    enum event_type end;
} kinds[] = {
    {EVENT_TEXT_MESSAGE_START, EVENT_TEXT_MESSAGE_END},
    {EVENT_TOOL_CALL_START, EVENT_TOOL_CALL_END},
    {EVENT_REASONING_MESSAGE_START, EVENT_REASONING_MESSAGE_END},
    {EVENT_REASONING_START, EVENT_REASONING_END},
    {EVENT_STEP_STARTED, EVENT_STEP_FINISHED},
    {EVENT_SUBAGENT_STARTED, EVENT_SUBAGENT_ERROR},
    {EVENT_SUBAGENT_STARTED, EVENT_SUBAGENT_FINISHED},
};

static struct event read_stored(const cJSON *json)
{
    struct event event;
    bool valid = event_read(&event, json);
    assert(valid);
    (void)valid;
    return event;
}

/* Each subagent has its own names for steps. */
static cJSON *find_opener(const struct transcript *transcript, enum event_type type, const char *id,
                          const char *subagent_id)
{
    LIST_EACH (cJSON, opener, &transcript->openers) {
        struct event start = read_stored(opener);
        if (start.type == type && text_equal(start.id, id) &&
            (type != EVENT_STEP_STARTED ||
             text_equal(json_get_string(opener, "subagentRunId"), subagent_id)))
            return opener;
    }
    return NULL;
}

static void open_item(struct transcript *transcript, const struct event *event)
{
    cJSON *opener = event_to_json(event);
    json_remove(opener, "rawEvent");
    /* The snapshot that comes before it has the latest of these. */
    if (event->text && event->type != EVENT_SUBAGENT_STARTED) {
        json_remove(opener, "metadata");
        json_remove(opener, "subagentRunId");
    }
    list_append(&transcript->openers, opener);
}

static void close_item(struct transcript *transcript, enum event_type type, const struct event *end)
{
    cJSON *opener =
        find_opener(transcript, type, end->id, json_get_string(end->json, "subagentRunId"));
    list_remove(&transcript->openers, opener);
    json_free(opener);
    /* A client that joins from now on will not hear of it. */
    LIST_EACH (cJSON, other, &transcript->openers) {
        if (type == EVENT_SUBAGENT_STARTED &&
            text_equal(json_get_string(other, "parentSubagentRunId"), end->id))
            json_remove(other, "parentSubagentRunId");
    }
}

void items_track(struct transcript *transcript, const struct event *event)
{
    for (size_t index = 0; index < COUNT_OF(kinds); index++) {
        if (event->type == kinds[index].start)
            open_item(transcript, event);
        else if (event->type == kinds[index].end)
            close_item(transcript, kinds[index].start, event);
        else
            continue;
        return;
    }
}

bool items_has_subagent(const struct transcript *transcript, const char *id)
{
    return find_opener(transcript, EVENT_SUBAGENT_STARTED, id, NULL) != NULL;
}

bool items_has_text(const struct transcript *transcript, const char *message_id)
{
    return find_opener(transcript, EVENT_TEXT_MESSAGE_START, message_id, NULL) != NULL;
}

bool items_has_step(const struct transcript *transcript, const char *name)
{
    return find_opener(transcript, EVENT_STEP_STARTED, name, NULL) != NULL;
}

/* The text that a snapshot leaves out of an open item, and the event that carries it. */
static struct event delta_of(const struct transcript *transcript, const struct event *start)
{
    struct event delta = {.id = start->id};
    if (start->type == EVENT_TOOL_CALL_START) {
        const struct tool_call *call = transcript_find_call(transcript, start->id);
        delta.type = EVENT_TOOL_CALL_ARGS;
        delta.text = call && call->open && !call->restarted ? call->arguments.data : NULL;
    } else if (start->type == EVENT_TEXT_MESSAGE_START ||
               (start->type == EVENT_REASONING_MESSAGE_START &&
                !find_opener(transcript, EVENT_TEXT_MESSAGE_START, start->id, NULL))) {
        const struct message *message = transcript_find(transcript, start->id);
        delta.type = start->type == EVENT_TEXT_MESSAGE_START ? EVENT_TEXT_MESSAGE_CONTENT
                                                             : EVENT_REASONING_MESSAGE_CONTENT;
        delta.text = message && message->open ? message->text.data : NULL;
    }
    return delta;
}

void items_reopen(const struct transcript *transcript, items_visitor *visit, void *context)
{
    LIST_EACH (const cJSON, opener, &transcript->openers) {
        struct event start = read_stored(opener);
        struct event delta = delta_of(transcript, &start);
        visit(context, &start);
        if (delta.text && delta.text[0])
            visit(context, &delta);
    }
}

static cJSON *make_end(const struct kind *kind, const cJSON *opener)
{
    struct event end = {kind->end, .id = read_stored(opener).id};
    if (kind->end == EVENT_SUBAGENT_ERROR)
        end.text = "The run ended before the subagent did.";
    cJSON *json = event_to_json(&end);
    if (kind->end == EVENT_STEP_FINISHED)
        json_set_copy(json, "subagentRunId", json_get(opener, "subagentRunId"));
    return json;
}

void items_close(const struct transcript *transcript, items_visitor *visit, void *context)
{
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        struct list ends = {0};
        LIST_EACH (const cJSON, opener, &transcript->openers) {
            if (read_stored(opener).type == kinds[kind].start)
                list_append(&ends, make_end(&kinds[kind], opener));
        }
        LIST_EACH (cJSON, json, &ends) {
            struct event end = read_stored(json);
            visit(context, &end);
            json_free(json);
        }
        list_free(&ends);
    }
}
