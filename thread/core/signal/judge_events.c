/* What appended events bring to a thread. */
#include <assert.h>

#include "base/text.h"
#include "core/agent/overrides.h"
#include "core/signal/judge.h"
#include "core/state/unsummarised.h"
#include "core/stream/stream_event.h"

enum {
    CONTEXTS_MAX = 100, /* that wait for a model call */
    ADDED_TOOLS_MAX = 100,
};

void judge_list_offsets(struct judgement *judgement, const struct state *state,
                        const struct signal *signal, const int64_t *offsets)
{
    judgement->verdict.offsets = cJSON_CreateArray();
    JSON_EACH (event, signal->events) {
        const char *key = json_get_string(event, "idempotencyKey");
        const int64_t *offset = key ? table_get(&state->history.event_offsets, key)
                                    : &offsets[list_index(&judgement->events, event)];
        assert(offset);
        json_append(judgement->verdict.offsets, cJSON_CreateNumber((double)*offset));
    }
}

/* It must end where a turn does, so that it parts no call from its result. */
static bool check_summary(const struct state *state, const cJSON *event, size_t *covered_count,
                          struct error *error)
{
    const struct list *messages = &state->transcript.messages;
    const struct message *last =
        transcript_find(&state->transcript, stream_event_summarized_id(event));
    if (!json_get_filled(json_get(event, "payload"), "text"))
        return error_set(error, "invalid_request", "payload.text: must not be empty");
    if (!last)
        return error_set(error, "invalid_request",
                         "payload.throughMessageId: the conversation has no such message");
    size_t index = list_index(messages, last) + 1;
    if (index < *covered_count)
        return error_set(error, "invalid_request",
                         "payload.throughMessageId: the thread has a summary that goes further");
    *covered_count = index;
    const struct message *next;
    while ((next = list_at(messages, index)) &&
           (message_is_aside(next) || message_is_instruction(next)))
        index++;
    return (next ? next->role == ROLE_USER : state_turn_status(state) != TURN_OPEN) ||
           error_set(error, "invalid_request",
                     "payload.throughMessageId: must be the last message of a turn that has ended");
}

void judge_events(struct judgement *judgement, const struct state *state, const struct list *agents,
                  const struct signal *signal)
{
    struct error *refusal = &judgement->verdict.refusal;
    struct table keys = {0};
    size_t context_count = state->contexts.count;
    /* A user's conclusions leave room for what an operator has to say. */
    size_t context_count_max = signal->sender.is_operator ? CONTEXTS_MAX : CONTEXTS_MAX / 2;
    size_t covered_count = signal->events ? unsummarised_first_position(state) : 0;
    const cJSON *tools = state_added_tools(state);
    int tool_count = cJSON_GetArraySize(tools);
    if (signal->needs_thread && state->offset == 0)
        error_set(refusal, "invalid_request", "the thread has been deleted");
    JSON_EACH (event, signal->events) {
        const char *type = json_get_string(event, "type");
        const char *key = json_get_string(event, "idempotencyKey");
        const cJSON *payload = json_get(event, "payload");
        if (key && (table_get(&state->history.event_offsets, key) || !table_add(&keys, key)))
            continue;
        list_append(&judgement->events, (void *)event);
        if (text_equal(type, STREAM_EVENT_CONFIGURE))
            overrides_check(payload, agents, refusal);
        if (stream_event_summarized_id(event))
            check_summary(state, event, &covered_count, refusal);
        if (text_equal(type, STREAM_EVENT_TOOL_ADDED) &&
            overrides_check_tool(payload, agents, refusal) &&
            !json_get(tools, json_get_string(payload, "name")) && ++tool_count > ADDED_TOOLS_MAX)
            error_set(refusal, "invalid_request", "a thread may have %d added tools",
                      ADDED_TOOLS_MAX);
        if (text_equal(type, STREAM_EVENT_CONTEXT) && ++context_count > context_count_max)
            error_set(refusal, "queue_full", "a turn may have %zu context events",
                      context_count_max);
        if (!text_equal(type, STREAM_EVENT_MESSAGE))
            continue;
        judgement->content_count++;
        if (json_get(payload, "agent") &&
            !text_equal(json_get_string(payload, "agent"), signal->agent))
            error_set(refusal, "invalid_request", "payload.agent: must be the same in one append");
    }
    table_free(&keys);
    if (signal->events && judgement->events.count == 0)
        judge_list_offsets(judgement, state, signal, NULL);
}
