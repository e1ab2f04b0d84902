#include "kin.h"

#include "agents.h"

static struct list all;
static struct table by_id;

static struct kin *add(const char *id)
{
    struct kin *kin = sim_allocate(sizeof *kin);
    kin->ledger = ledger_open(id);
    list_append(&all, kin);
    table_put(&by_id, id, kin);
    return kin;
}

struct kin *kin_of(const struct ledger *ledger)
{
    struct kin *kin = table_get(&by_id, ledger->id);
    SIM_CHECK(CHECK_ONCE, kin || ledger == ledger_root(), "No journal has started %s.", ledger->id);
    return kin ? kin : add(ledger->id);
}

struct kin *kin_child_of(const struct journaled *record)
{
    const char *id = json_get_string(record->payload, "childId");
    return id ? table_get(&by_id, id) : NULL;
}

const struct list *kin_list(void)
{
    return &all;
}

const struct kin *kin_member(const struct kin *kin, int64_t stage, int64_t slot)
{
    LIST_EACH (const struct kin, member, &kin->members) {
        if (member->stage == stage && member->slot == slot)
            return member;
    }
    return NULL;
}

const struct kin *kin_find_busy(const struct kin *kin)
{
    if (kin->status == TURN_OPEN || kin->unclosed_count ||
        (kin->heard_count < kin->order_ids.count && !kin->is_refused))
        return kin;
    LIST_EACH (const struct kin, child, &kin->children) {
        const struct kin *busy = kin_find_busy(child);
        if (busy)
            return busy;
    }
    return NULL;
}

static void start_child(struct kin *kin, const struct journaled *record)
{
    const cJSON *payload = record->payload;
    SIM_CHECK(CHECK_ONCE, !kin_child_of(record), "That id has been used.");
    struct kin *child = add(json_get_string(payload, "childId"));
    child->parent = kin;
    child->agent = agent_find(agents_list(), json_get_string(payload, "agent"));
    child->call_id = json_get_string(payload, "toolCallId");
    child->stage = json_get_integer(payload, "stage", 0);
    child->slot = json_get_integer(payload, "slot", 0);
    list_append(&child->order_ids, (void *)child->ledger->id);
    LIST_EACH (const struct kin, other, &kin->children)
        SIM_CHECK(CHECK_ONCE, !child->call_id || !text_equal(other->call_id, child->call_id),
                  "%s answers that call.", other->ledger->id);
    list_append(&kin->children, child);
    if (child->call_id)
        return;

    /* Only one that never had a turn may be replaced. */
    const struct kin *other = kin_member(kin, child->stage, child->slot);
    SIM_CHECK(CHECK_ONCE, !other || (other->status == TURN_NONE && !kin_find_busy(other)),
              "%s has that place.", other->ledger->id);
    if (other)
        sim_count("member replaced");
    list_remove(&kin->members, other);
    list_append(&kin->members, child);
}

static void order_child(struct kin *kin, struct kin *child, const cJSON *payload)
{
    list_append(&child->order_ids, (void *)sim_format("%s", json_get_string(payload, "id")));
    child->has_delivered = false;
    child->is_stopped = sim_is(payload, "order", "stop");
    if (child->is_stopped || json_get(payload, "interruptId"))
        return;
    for (size_t index = kin->members.count; index-- > 0;) {
        if (((const struct kin *)kin->members.items[index])->stage > child->stage)
            list_remove_at(&kin->members, index);
    }
}

/* Its last words since the request, or else its typed output. */
static void complete(struct kin *kin)
{
    kin->status = TURN_COMPLETED;
    kin->text = NULL;
    LIST_EACH (const struct message, message, &kin->ledger->state.transcript.messages) {
        if (message->role == ROLE_USER)
            kin->text = NULL;
        else if (message->role == ROLE_ASSISTANT && message->text.length)
            kin->text = message->text.data;
    }
    kin->text = sim_format("%s", kin->text ? kin->text : kin->output ? sim_print(kin->output) : "");
}

static void follow_turn(struct kin *kin, const char *type, const cJSON *payload)
{
    if (text_equal(type, "gateway.turn_started")) {
        SIM_CHECK(CHECK_ONCE, !kin->parent || kin->status == TURN_NONE, "It has had its turn.");
        SIM_CHECK(CHECK_PLAN, !kin->parent || sim_is(payload, "agent", kin->agent->name),
                  "It should run %s.", kin->agent->name);
        kin->agent = agent_find(agents_list(), json_get_string(payload, "agent"));
        kin->status = TURN_OPEN;
        list_free(&kin->members);
    } else if (text_equal(type, "gateway.turn_resumed")) {
        kin->former_status = kin->status;
        kin->status = TURN_OPEN;
    } else if (text_equal(type, "gateway.model_finished") ||
               text_equal(type, "gateway.plan_finished")) {
        kin->output = json_get(payload, "result");
    } else if (text_equal(type, "gateway.turn_ended") && sim_is(payload, "outcome", "completed")) {
        complete(kin);
    } else if (text_equal(type, "gateway.turn_ended")) {
        kin->status = sim_is(payload, "outcome", "failed") ? TURN_FAILED : TURN_CANCELLED;
        kin->code = json_get_string(payload, "code");
    }
}

static void follow_resources(struct kin *kin, const char *type, const cJSON *payload)
{
    bool has_failed = !json_get(payload, "resourceId");
    if (sim_is(payload, "task", "open"))
        kin->unclosed_count += text_equal(type, "gateway.task_started") ? 1 : has_failed ? -1 : 0;
    if (sim_is(payload, "task", "close") && text_equal(type, "gateway.task_finished")) {
        kin->unclosed_count--;
        if (kin->is_stopped)
            sim_count("stopped member closed a resource");
    }
}

static void on_record(const struct journaled *record)
{
    const char *type = record->type;
    const cJSON *payload = record->payload;
    struct kin *kin = kin_of(record->ledger), *child = kin_child_of(record);
    follow_turn(kin, type, payload);
    follow_resources(kin, type, payload);
    if (text_equal(type, "gateway.child_started")) {
        start_child(kin, record);
    } else if (text_equal(type, "gateway.child_ordered")) {
        order_child(kin, child, payload);
    } else if (text_equal(type, "gateway.child_reported")) {
        child->is_refused |= sim_is(payload, "code", "subagent_lost") && !child->heard_count;
        child->has_delivered |= sim_is(payload, "status", "succeeded");
    } else if (text_equal(type, "gateway.signal_accepted") && kin->parent &&
               json_get(payload, "id")) {
        const char *next_id = list_at(&kin->order_ids, kin->heard_count++);
        SIM_CHECK(CHECK_SIGNALS, next_id && sim_is(payload, "id", next_id),
                  "This is not the next order.");
    }
}

static void on_end(void)
{
    LIST_EACH (struct kin, kin, &all) {
        list_free(&kin->children);
        list_free(&kin->members);
        list_free(&kin->order_ids);
    }
    list_free(&all);
    table_free(&by_id);
}

const struct check check_kin = {on_record, .end = on_end};
