/* Who runs when, what each is given and what a composite answers, as docs/composition.md has it.
 * Outputs come from the members' own journals, and never from their reports. */
#include <string.h>

#include "kin.h"

static const char *add_section(const char *text, const char *label, const char *body)
{
    return sim_format("%s%s%s:\n%s", text, text[0] ? "\n\n" : "", label, body);
}

static const char *print_item(const cJSON *item)
{
    return cJSON_IsString(item) ? item->valuestring : sim_print(item);
}

static const cJSON *read_field(const struct plan *plan, const cJSON *output, const char *text)
{
    struct error error;
    cJSON *parsed = output || !text ? NULL : json_parse_text(text, &error);
    return json_get(parsed ? sim_keep(parsed) : output, plan->field);
}

static const cJSON *read_items(const struct kin *kin)
{
    const cJSON *items = NULL;
    JSON_EACH (entry, kin->earlier) {
        const cJSON *value =
            read_field(kin->agent->plan, json_get(entry, "output"), json_get_string(entry, "text"));
        items = value ? value : items;
    }
    return items;
}

static const struct kin *require_success(const struct kin *kin, int64_t stage, int64_t slot)
{
    const struct kin *member = kin_member(kin, stage, slot);
    SIM_CHECK(CHECK_PLAN, member && member->status == TURN_COMPLETED && !kin_find_busy(member),
              "Member %d of stage %d has not succeeded and ended.", (int)slot, (int)stage);
    return member;
}

static const cJSON *read_decision(const struct kin *kin, int64_t stage)
{
    const struct kin *member = require_success(kin, stage, 0);
    return read_field(kin->agent->plan, member->output, member->text);
}

static size_t count_said(const struct list *messages, size_t end)
{
    size_t count = 0;
    for (size_t index = 0; index < end; index++) {
        const struct message *message = messages->items[index];
        count += message->role == ROLE_USER || message->role == ROLE_ASSISTANT;
    }
    return count;
}

/* All that users said in this turn, or else the last thing that one said. */
static void read_request(struct kin *root)
{
    const struct list *messages = &root->ledger->state.transcript.messages;
    size_t first = messages->count;
    root->request = "";
    for (size_t index = messages->count; index-- > 0;) {
        const struct message *message = messages->items[index];
        if (message->role != ROLE_USER || (index < root->first_position && root->request[0]))
            continue;
        root->request =
            sim_format("%s%s%s", message->text.data, root->request[0] ? "\n\n" : "", root->request);
        first = index;
    }
    root->history_count = count_said(messages, first);
}

/* The agent that may start in this place now, or NULL. */
static const char *expect_agent(const struct kin *kin, int64_t stage, int64_t slot)
{
    const struct plan *plan = kin->agent->plan;
    int64_t count = (int64_t)plan->members.count, working_count = 0;
    if (plan->kind == PLAN_PARALLEL || plan->kind == PLAN_RACE)
        return stage == 0 ? list_at(&plan->members, (size_t)slot) : NULL;
    if (plan->kind == PLAN_EACH) {
        LIST_EACH (const struct kin, member, &kin->members)
            working_count += kin_find_busy(member) != NULL;
        return stage == 0 && slot < cJSON_GetArraySize(read_items(kin)) &&
                       working_count <= plan->count_max
                   ? plan->members.items[0]
                   : NULL;
    }
    if (slot != 0 || stage == 0)
        return slot == 0 ? plan->members.items[0] : NULL;
    require_success(kin, stage - 1, 0);
    if (plan->kind == PLAN_SEQUENCE)
        return list_at(&plan->members, (size_t)stage);
    const cJSON *decision = read_decision(kin, stage - 1);
    const char *key = cJSON_GetStringValue(decision);
    if (plan->kind == PLAN_ROUTE)
        return stage == 1 && key ? json_get_string(plan->routes, key) : NULL;
    return stage % count || (cJSON_IsFalse(decision) && stage / count < plan->count_max)
               ? plan->members.items[stage % count]
               : NULL;
}

static void brief_member(struct kin *member)
{
    const struct kin *kin = member->parent;
    const struct plan *plan = kin->agent->plan;
    const char *agent = expect_agent(kin, member->stage, member->slot);
    SIM_CHECK(CHECK_PLAN, text_equal(member->agent->name, agent), "This is the place of %s.",
              agent ? agent : "no one");

    cJSON *earlier = sim_keep(kin->earlier ? json_copy(kin->earlier) : cJSON_CreateArray());
    for (int64_t stage = 0; plan->kind != PLAN_ROUTE && stage < member->stage; stage++) {
        const struct kin *before = require_success(kin, stage, 0);
        if (stage + (int64_t)plan->members.count < member->stage)
            continue;
        cJSON *entry = sim_json("{'agent':'%s'}", before->agent->name);
        json_set_string(entry, "text", before->text);
        json_set_copy(entry, "output", before->output);
        json_append(earlier, entry);
    }
    if (plan->kind == PLAN_EACH) {
        cJSON *entry = cJSON_CreateObject();
        json_set_copy(entry, "item", cJSON_GetArrayItem(read_items(kin), (int)member->slot));
        json_append(earlier, entry);
    }
    member->request = kin->request;
    member->earlier = earlier;
    member->is_handed_off = plan->hands_off || kin->is_handed_off;
    member->history_count =
        member->is_handed_off || member->agent->has_handoff ? kin->history_count : 0;
}

static void brief_tool(struct kin *child)
{
    const struct tool_call *call =
        transcript_find_call(&child->parent->ledger->state.transcript, child->call_id);
    const char *agent = agent_find_tool(child->parent->agent, call->name)->agent;
    SIM_CHECK(CHECK_PLAN, text_equal(child->agent->name, agent), "That is not the tool's agent.");
    struct error error;
    const char *message =
        json_get_string(sim_keep(json_parse_text(call->arguments.data, &error)), "message");
    child->request = message ? message : sim_format("%s", call->arguments.data);
}

/* A composite only hands the earlier outputs on. */
static void check_briefing(const struct kin *kin)
{
    const struct list *messages = &kin->ledger->state.transcript.messages;
    const char *expected = kin->request;
    JSON_EACH (entry, kin->agent->plan ? NULL : kin->earlier) {
        const cJSON *item = json_get(entry, "item");
        expected = item ? add_section(expected, "Your item", print_item(item))
                        : add_section(expected,
                                      sim_format("Output of %s", json_get_string(entry, "agent")),
                                      json_get_string(entry, "text"));
        sim_count(item ? "member given an item" : "member given an output");
    }
    const struct message *question = NULL;
    LIST_EACH (const struct message, message, messages)
        question = message->role == ROLE_USER ? message : question;
    SIM_CHECK(CHECK_BRIEFING, question && text_equal(buffer_string(&question->text), expected),
              "%s should be asked:\n%s", kin->ledger->id, expected);
    SIM_CHECK(CHECK_BRIEFING,
              count_said(messages, list_index(messages, question)) == kin->history_count,
              "%s should see %zu earlier messages.", kin->ledger->id, kin->history_count);
    if (kin->history_count)
        sim_count("conversation handed off");
}

static const char *expect_gathered(const struct kin *kin, const cJSON *result)
{
    const cJSON *items = kin->agent->plan->kind == PLAN_EACH ? read_items(kin) : NULL;
    int count = items ? cJSON_GetArraySize(items) : (int)kin->agent->plan->members.count;
    const char *text = "";
    SIM_CHECK(CHECK_ANSWER, cJSON_GetArraySize(result) == count, "It has %d members.", count);
    for (int slot = 0; slot < count; slot++) {
        const struct kin *member = require_success(kin, 0, slot);
        const cJSON *entry = cJSON_GetArrayItem(result, slot);
        const char *label = items
                                ? sim_format("For %s", print_item(cJSON_GetArrayItem(items, slot)))
                                : sim_format("From %s", member->agent->name);
        text = add_section(text, label, member->text);
        SIM_CHECK(CHECK_ANSWER,
                  member->output ? json_equal(json_get(entry, "output"), member->output)
                                 : sim_is(entry, "output", member->text),
                  "The result lacks the output of %s.", member->ledger->id);
    }
    return text;
}

static const struct kin *find_winner(const struct kin *kin)
{
    const struct kin *winner = NULL;
    LIST_EACH (const struct kin, member, &kin->members) {
        SIM_CHECK(CHECK_ANSWER, !winner || !member->has_delivered, "The race has two winners.");
        winner = member->has_delivered ? member : winner;
        if (member->is_stopped)
            sim_count("race stopped a loser");
    }
    SIM_CHECK(CHECK_ANSWER, winner, "The race has no winner.");
    return require_success(kin, 0, winner->slot);
}

/* The member whose answer is the composite's, or NULL for a loop that has run out. */
static const struct kin *find_author(const struct kin *kin, const char *text)
{
    const struct plan *plan = kin->agent->plan;
    int64_t count = (int64_t)plan->members.count, last = (int64_t)kin->members.count - 1;
    if (plan->kind == PLAN_RACE)
        return find_winner(kin);
    if (plan->kind != PLAN_LOOP)
        return require_success(kin, plan->kind == PLAN_ROUTE ? 1 : count - 1, 0);
    SIM_CHECK(CHECK_PLAN, (last + 1) % count == 0, "The loop ends in mid-round.");
    const struct kin *draft = require_success(kin, count > 1 ? last - 1 : last, 0);
    if (cJSON_IsTrue(read_decision(kin, last)))
        return draft;
    SIM_CHECK(CHECK_PLAN, last + 1 == count * plan->count_max, "The loop has rounds left.");
    SIM_CHECK(CHECK_ANSWER,
              strstr(text, draft->text) && strstr(text, require_success(kin, last, 0)->text),
              "The answer lacks the last draft or feedback.");
    sim_count("loop ran out");
    return NULL;
}

static void check_answer(const struct kin *kin, const cJSON *payload)
{
    const struct plan *plan = kin->agent->plan;
    const cJSON *message = json_first(json_get(payload, "messages"));
    const cJSON *result = json_get(payload, "result");
    const char *text = message ? json_get_string(message, "content") : "";
    sim_count(sim_format("%s answered", plan_kind_name(plan->kind)));
    if (plan->kind == PLAN_PARALLEL || plan->kind == PLAN_EACH) {
        const char *expected = expect_gathered(kin, result);
        SIM_CHECK(CHECK_ANSWER, text_equal(text, expected), "It should be:\n%s", expected);
        return;
    }
    const struct kin *author = find_author(kin, text);
    SIM_CHECK(CHECK_ANSWER,
              !author || (text_equal(text, author->text) && json_equal(result, author->output)),
              "It should be that of %s.", author->ledger->id);
}

static void check_ending(const struct kin *kin, const cJSON *payload)
{
    const struct list *messages = &kin->ledger->state.transcript.messages;
    size_t gained_count = 0;
    for (size_t index = kin->first_position; index < messages->count; index++) {
        enum message_role role = ((const struct message *)messages->items[index])->role;
        gained_count += role != ROLE_USER && role != ROLE_SYSTEM && role != ROLE_DEVELOPER;
    }
    SIM_CHECK(CHECK_ANSWER, gained_count <= (kin->status == TURN_COMPLETED),
              "The conversation has gained %zu messages.", gained_count);
    if (kin->status == TURN_CANCELLED)
        return;

    size_t failed_count = 0;
    LIST_EACH (const struct kin, member, &kin->members) {
        const struct kin *busy = kin_find_busy(member);
        SIM_CHECK(CHECK_ANSWER, !busy, "%s has not ended, or holds a resource.", busy->ledger->id);
        failed_count += member->is_stopped || member->is_refused ||
                        (member->status != TURN_COMPLETED && member->status != TURN_NONE);
    }
    bool is_race = kin->agent->plan->kind == PLAN_RACE;
    if (kin->status == TURN_FAILED &&
        (is_race || !(sim_is(payload, "code", "invalid_output") ||
                      sim_is(payload, "code", "too_many_subagents")))) {
        SIM_CHECK(CHECK_PLAN, failed_count >= (is_race ? kin->agent->plan->members.count : 1),
                  "Only %zu of its members have failed.", failed_count);
        sim_count("member failed its parent");
    }
}

/* The gateway's own results have a status, and a fake agent's answer has none. */
static void check_result(const struct kin *kin, const cJSON *payload)
{
    const char *content = json_get_string(json_get(payload, "message"), "content");
    LIST_EACH (const struct kin, child, &kin->children) {
        if (!sim_is(payload, "toolCallId", child->call_id))
            continue;
        if (strncmp(content, "{\"status\":", strlen("{\"status\":")) == 0) {
            SIM_CHECK(CHECK_ANSWER,
                      !strstr(content, "\"subagent_failed\"") || child->status != TURN_COMPLETED,
                      "%s has succeeded.", child->ledger->id);
            continue;
        }
        SIM_CHECK(CHECK_ANSWER,
                  child->status == TURN_COMPLETED && !kin_find_busy(child) &&
                      text_equal(content, child->text),
                  "This is not what %s has ended with.", child->ledger->id);
        sim_count("agent answered as a tool");
    }
}

static void on_record(const struct journaled *record)
{
    const char *type = record->type;
    struct kin *kin = kin_of(record->ledger), *child = kin_child_of(record);
    bool is_plan = text_equal(type, "gateway.plan_started");
    if (text_equal(type, "gateway.turn_started"))
        kin->first_position = kin->ledger->state.transcript.messages.count;
    else if (is_plan && !kin->parent)
        read_request(kin);
    else if (kin->parent && (is_plan || text_equal(type, "gateway.model_started")))
        check_briefing(kin);
    else if (text_equal(type, "gateway.child_started"))
        (child->call_id ? brief_tool : brief_member)(child);
    else if (text_equal(type, "gateway.plan_finished"))
        check_answer(kin, record->payload);
    else if (text_equal(type, "gateway.turn_ended") && kin->agent->plan)
        check_ending(kin, record->payload);
    else if (text_equal(type, "gateway.call_finished"))
        check_result(kin, record->payload);
}

const struct check check_plans = {.record = on_record};
