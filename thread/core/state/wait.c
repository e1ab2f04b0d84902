#include "core/state/wait.h"

#include "base/text.h"

bool wait_next(const struct state *state, struct wait *wait)
{
    const struct list *calls = &state->turn.calls;
    size_t index = wait->next_index;
    for (struct call *call; (call = list_at(calls, index)); index++) {
        *wait = (struct wait){call->interrupt, call->deadline_ms, call, .next_index = index + 1};
        if (call->status == CALL_AWAITS_APPROVAL)
            return true;
    }
    for (struct question *question; (question = list_at(&state->questions, index - calls->count));
         index++) {
        *wait = (struct wait){question->interrupt, .question = question, .next_index = index + 1};
        if (!question->answer)
            return true;
    }
    size_t first_index = calls->count + state->questions.count;
    LIST_EACH (struct child, child, &state->family.children) {
        struct relay *relay = list_at(&child->relays, index - first_index);
        if (relay) {
            *wait = (struct wait){json_get(relay->ask, "interrupt"),
                                  json_get_integer(relay->ask, "deadlineMs", 0), .child = child,
                                  .relay = relay, .next_index = index + 1};
            return true;
        }
        first_index += child->relays.count;
    }
    return false;
}

bool wait_find(const struct state *state, const char *interrupt_id, struct wait *wait)
{
    for (*wait = (struct wait){0}; wait_next(state, wait);) {
        if (text_equal(json_get_string(wait->interrupt, "id"), interrupt_id))
            return true;
    }
    return false;
}

bool wait_find_earliest(const struct state *state, struct wait *wait)
{
    *wait = (struct wait){0};
    for (struct wait next = {0}; wait_next(state, &next);) {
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
    for (struct wait wait = {0}; wait_next(state, &wait);)
        json_append(asks, wait.relay ? json_copy(wait.relay->ask) : make_ask(state, &wait));
    return asks;
}
