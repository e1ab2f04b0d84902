/* A parent's side: the orders that it gives, and what it makes of reports. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/agent/plan/compose.h"

void children_start(struct core *core, const char *agent, cJSON *place)
{
    char *id = memory_format(FAMILY_ID_PREFIX "%s_%" PRId64, core->token, ++core->id_count);
    json_set_string(place, "childId", id);
    json_set_string(place, "agent", agent);
    core_record(core, RECORD_CHILD_STARTED, place);
    free(id);
}

static cJSON *begin_order(struct core *core, const struct child *child, const char *order)
{
    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "childId", child->id);
    char *id = core_make_id(core, "ord");
    json_set_string(payload, "id", id);
    free(id);
    json_set_string(payload, "order", order);
    return payload;
}

void children_order(struct core *core, const struct child *child, const char *order)
{
    core_record(core, RECORD_CHILD_ORDERED, begin_order(core, child, order));
}

void children_stop(struct core *core)
{
    LIST_EACH (const struct child, child, &core->state->family.children) {
        if (!child_has_ended(child) && !child->is_stopped)
            children_order(core, child, "stop");
    }
}

void children_stop_again(struct core *core)
{
    const struct family *family = &core->state->family;
    LIST_EACH (const struct child, child, &family->children) {
        if (!child_has_ended(child) && child->is_stopped &&
            !family_find_outgoing(family, child->id))
            children_order(core, child, "stop");
    }
}

/* An upstream agent may rely on the result that CopilotKit makes up for the call. */
static cJSON *list_stand_ins(const struct signal *signal, const cJSON *ask)
{
    const char *call_id = json_get_string(json_get(ask, "interrupt"), "toolCallId");
    cJSON *messages = cJSON_CreateArray();
    LIST_EACH (const struct message, message, &signal->messages) {
        if (!call_id || json_get(ask, "approves") || !text_equal(message->tool_call_id, call_id))
            continue;
        cJSON *json = message_to_json(message, MESSAGE_SHOWN);
        json_set_copy(json, "toolCallId", json_get(ask, "childToolCallId"));
        json_append(messages, json);
    }
    return messages;
}

/* The child judges it again, by its own configuration, and as its sender's. */
void children_answer(struct core *core, const struct signal *signal, const struct answer *answer)
{
    struct child *child;
    const cJSON *ask = family_find_relay(&core->state->family, answer->interrupt_id, &child)->ask;
    cJSON *entry = signal_answer_to_json(answer);
    json_set_copy(entry, "interruptId", json_get(ask, "childInterruptId"));
    cJSON *payload = begin_order(core, child, "answer");
    json_set_string(payload, "interruptId", answer->interrupt_id);
    json_set(payload, "answer", entry);
    json_set(payload, "messages", list_stand_ins(signal, ask));
    json_set_copy(payload, "sender", json_get(signal->json, "sender"));
    json_set_copy(payload, "receivedAtMs", json_get(signal->json, "receivedAtMs"));
    core_record(core, RECORD_CHILD_ORDERED, payload);
}

void children_expire(struct core *core, const struct child *child, const struct relay *relay)
{
    cJSON *payload = begin_order(core, child, "expire");
    json_set_copy(payload, "interruptId", json_get(json_get(relay->ask, "interrupt"), "id"));
    json_set_copy(payload, "receivedAtMs", json_get(relay->ask, "deadlineMs"));
    core_record(core, RECORD_CHILD_ORDERED, payload);
}

/* The interrupt gets an id of this thread's, since those of upstream agents may clash. */
static cJSON *relay_ask(struct core *core, const struct child *child, const cJSON *ask)
{
    const cJSON *asked = json_get(ask, "interrupt");
    LIST_EACH (const struct relay, relay, &child->relays) {
        if (json_equal(json_get(relay->ask, "childInterruptId"), json_get(asked, "id")))
            return json_copy(relay->ask);
    }
    if (json_get(ask, "code") && !core->state->family.parent.id)
        core_notice(core, json_get_string(ask, "code"), json_get_string(ask, "message"));
    cJSON *relayed = json_copy(ask), *interrupt = json_copy(asked);
    char *id = core_make_id(core, "int");
    char *call_id = family_qualify(child->id, json_get_string(asked, "toolCallId"));
    json_set_string(interrupt, "id", id);
    if (!json_get(ask, "childInterruptId")) {
        json_set_string(interrupt, "subagentRunId", child->id);
        json_set_string(interrupt, "toolCallId", call_id);
    }
    json_set(relayed, "interrupt", interrupt);
    json_set_copy(relayed, "childInterruptId", json_get(asked, "id"));
    json_set_copy(relayed, "childToolCallId", json_get(asked, "toolCallId"));
    free(call_id);
    free(id);
    return relayed;
}

static void add_asks(struct core *core, const struct child *child, const cJSON *asks,
                     cJSON *payload)
{
    cJSON *relayed = json_is_empty(asks) ? NULL : cJSON_CreateArray();
    JSON_EACH (ask, asks)
        json_append(relayed, relay_ask(core, child, ask));
    json_set(payload, "asks", relayed);
}

static void copy_members(cJSON *payload, const cJSON *report, const char *const *keys)
{
    for (; *keys; keys++)
        json_set_copy(payload, *keys, json_member(report, *keys));
}

static void add_standing(struct core *core, const struct child *child, const cJSON *report,
                         cJSON *payload)
{
    const char *status = json_get_string(report, "status");
    if (!child->is_stopped) {
        copy_members(
            payload, report,
            (const char *[]){"status", "text", "messageId", "output", "cut", "code", "lost", NULL});
        add_asks(core, child, json_get(report, "asks"), payload);
    } else if (text_equal(status, "succeeded")) {
        /* It finished before it heard, and must not win a race that is over. */
        json_set_string(payload, "status", "failed");
        json_set_string(payload, "code", "stopped");
        json_set_string(payload, "text", TURN_STOPPED_MESSAGE);
    } else {
        copy_members(payload, report, (const char *[]){"status", "text", "code", "lost", NULL});
    }
}

static void wake_for(struct core *core, const struct child *child)
{
    if (child->is_current && !child->is_stopped && state_turn_status(core->state) == TURN_OPEN)
        core_wake(core, "report");
}

void children_hear(struct core *core, const struct signal *signal)
{
    const struct child *child = family_find_child(&core->state->family, signal->thread_id);
    const cJSON *report = signal->json;
    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "childId", child->id);
    copy_members(payload, report, (const char *[]){"id", "usage", "descendants", NULL});

    /* One that an order has overtaken will be followed by another. */
    bool is_fresh = text_equal(json_get_string(report, "heard"), child->order_id);
    bool brings_state = is_fresh && !child->is_stopped && json_member(report, "state");
    if (is_fresh) {
        wake_for(core, child);
        add_standing(core, child, report, payload);
    }
    core_record(core, RECORD_CHILD_REPORTED, payload);
    if (brings_state)
        shared_state_from_member(core, json_get(report, "givenState"),
                                 json_member(report, "state"));
}

void children_lose(struct core *core, const char *child_id, const char *reason)
{
    const struct child *child = family_find_child(&core->state->family, child_id);
    if (!child || child_has_ended(child))
        return;
    wake_for(core, child);
    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "childId", child->id);
    json_set_string(payload, "status", "failed");
    json_set_string(payload, "code", "subagent_lost");
    json_set_string(payload, "text", reason);
    json_set_boolean(payload, "lost", true);
    core_record(core, RECORD_CHILD_REPORTED, payload);
}

void children_start_for_call(struct core *core, const struct call *call, const char *agent)
{
    if ((int64_t)family_count_active(&core->state->family) >= limits.fan_out) {
        calls_finish_with_status(core, call, "error", "too_many_subagents",
                                 "Too many agents were asked at once, so this one was not.");
        return;
    }
    cJSON *place = cJSON_CreateObject();
    json_set_string(place, "toolCallId", call->id);
    children_start(core, agent, place);
}

void children_settle_call(struct core *core, const struct call *call, const struct child *child)
{
    if (child->status == CHILD_FAILED)
        calls_finish_with_status(core, call, "error", "subagent_failed", child->text);
    if (child->status != CHILD_SUCCEEDED)
        return;
    struct buffer text = {0};
    buffer_append_string(&text, child->text);
    if (child->cut)
        text_add_paragraph(&text, "[This answer was cut short, and is not complete.]");
    calls_finish_with_text(core, call, buffer_string(&text));
    buffer_free(&text);
}

bool children_can_move(const struct state *state)
{
    LIST_EACH (const struct child, child, &state->family.children) {
        if (child->is_current && !child_has_ended(child) && !child_waits_for_person(child))
            return true;
    }
    return false;
}

/* After a stop, a run ends once they have stopped too, and does not wait for their clean-up. */
bool children_are_stopping(const struct state *state)
{
    LIST_EACH (const struct child, child, &state->family.children) {
        if (child->is_stopped && child->status == CHILD_RUNNING)
            return true;
    }
    return false;
}
