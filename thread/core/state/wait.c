#include "core/state/wait.h"

#include "base/text.h"

bool wait_at(const struct state *state, size_t index, struct wait *wait)
{
    LIST_EACH (struct call, call, &state->turn.calls) {
        *wait = (struct wait){call->interrupt, call->deadline_ms, .call = call};
        if (call->status == CALL_AWAITS_APPROVAL && index-- == 0)
            return true;
    }
    LIST_EACH (struct question, question, &state->questions) {
        *wait = (struct wait){question->interrupt, .question = question};
        if (!question->answer && index-- == 0)
            return true;
    }
    LIST_EACH (struct child, child, &state->family.children) {
        struct relay *relay = list_at(&child->relays, index);
        if (relay) {
            *wait = (struct wait){json_get(relay->ask, "interrupt"),
                                  json_get_integer(relay->ask, "deadlineMs", 0), .child = child,
                                  .relay = relay};
            return true;
        }
        index -= child->relays.count;
    }
    return false;
}

bool wait_find(const struct state *state, const char *interrupt_id, struct wait *wait)
{
    for (size_t index = 0; wait_at(state, index, wait); index++) {
        if (text_equal(json_get_string(wait->interrupt, "id"), interrupt_id))
            return true;
    }
    return false;
}

bool wait_find_earliest(const struct state *state, struct wait *wait)
{
    struct wait next;
    *wait = (struct wait){0};
    for (size_t index = 0; wait_at(state, index, &next); index++) {
        if (next.deadline_ms && (!wait->deadline_ms || next.deadline_ms < wait->deadline_ms))
            *wait = next;
    }
    return wait->deadline_ms != 0;
}

static cJSON *make_ask(const struct state *state, const struct wait *wait)
{
    const struct tool_call *call =
        transcript_find_call(&state->transcript, json_get_string(wait->interrupt, "toolCallId"));
    cJSON *ask = cJSON_CreateObject();
    json_set_copy(ask, "interrupt", wait->interrupt);
    if (call) {
        cJSON *json = cJSON_AddObjectToObject(ask, "toolCall");
        json_set_string(json, "name", call->name);
        json_set_string(json, "arguments", message_call_arguments(call));
    }
    if (wait->call)
        json_set_string(ask, "approves", wait->call->is_review ? "answer" : "call");
    if (wait->call && wait->call->is_review)
        json_set_string(ask, "answer", buffer_string(&state->turn.withheld->text));
    if (wait->deadline_ms)
        json_set_integer(ask, "deadlineMs", wait->deadline_ms);
    return ask;
}

cJSON *wait_list_asks(const struct state *state)
{
    cJSON *asks = cJSON_CreateArray();
    struct wait wait;
    for (size_t index = 0; wait_at(state, index, &wait); index++)
        json_append(asks, wait.relay ? json_copy(wait.relay->ask) : make_ask(state, &wait));
    return asks;
}
