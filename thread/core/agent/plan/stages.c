/* A plan runs in stages. What comes next follows from the children that the turn has so far. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/internal.h"

void stages_add_section(struct buffer *text, const char *label, const char *name, const char *body)
{
    text_add_paragraph(text, label);
    buffer_format(text, "%s%s:\n%s", name ? " " : "", name ? name : "", body);
}

static const struct child *child_at(const struct state *state, int64_t stage, int64_t slot)
{
    LIST_EACH (const struct child, child, &state->family.children) {
        if (child->is_current && child->stage == stage && child->slot == slot)
            return child;
    }
    return NULL;
}

/* Of those that were not stopped. */
static const struct child *first_with(const struct state *state, enum child_status status)
{
    LIST_EACH (const struct child, child, &state->family.children) {
        if (child->is_current && !child->is_stopped && child->status == status)
            return child;
    }
    return NULL;
}

static int64_t count_active(const struct state *state)
{
    int64_t count = 0;
    LIST_EACH (const struct child, child, &state->family.children)
        count += child->is_current && !child_has_ended(child);
    return count;
}

static const struct child *start(struct core *core, const char *agent, int64_t stage, int64_t slot)
{
    if (!child_at(core->state, stage, slot))
        children_start(
            core, agent,
            &(struct record){.child_started = {.stage = {true, stage}, .slot = {true, slot}}});
    return child_at(core->state, stage, slot);
}

static void fail_for(struct core *core, const struct child *child)
{
    struct error error;
    error_set(&error, child->code, "%s: %s", child->agent, child->text);
    turn_fail(core, &error);
}

/* Sees to a stage of one member, and returns that once it has succeeded. */
static const struct child *run(struct core *core, const char *agent, int64_t stage)
{
    const struct child *child = start(core, agent, stage, 0);
    if (child->status == CHILD_FAILED)
        fail_for(core, child);
    return child->status == CHILD_SUCCEEDED ? child : NULL;
}

static int64_t last_stage(const struct state *state)
{
    int64_t stage = 0;
    LIST_EACH (const struct child, child, &state->family.children) {
        if (child->is_current && child->stage > stage)
            stage = child->stage;
    }
    return stage;
}

/* An answer is not whole if it was made from one that is not. A loop's earlier rounds are over. */
static const cJSON *find_cut(const struct state *state)
{
    const struct plan *plan = state->turn.plan;
    int64_t first_stage =
        plan->kind == PLAN_LOOP ? last_stage(state) + 1 - (int64_t)plan->members.count : 0;
    LIST_EACH (const struct child, child, &state->family.children) {
        if (child->is_current && child->stage >= first_stage && child->cut)
            return child->cut;
    }
    return NULL;
}

static void finish(struct core *core, const char *text, const cJSON *result)
{
    struct message *answer = message_create(core_make_id(core, "msg"), ROLE_ASSISTANT, text);
    const cJSON *cut = find_cut(core->state);
    message_set_cut(answer, cut);
    cJSON *messages = core_keep(core, cJSON_CreateArray());
    if (text[0]) {
        core_show_text(core, answer);
        json_append(messages, message_to_json(answer, MESSAGE_STORED));
    }
    core_record(core,
                &(struct record){RECORD_PLAN_FINISHED, .plan_finished = {messages, result, cut}});
    turn_complete(core);
    message_free(answer);
}

static cJSON *value_of(const struct child *child)
{
    return child->output ? json_copy(child->output) : cJSON_CreateString(child->text);
}

static cJSON *describe(const struct child *child)
{
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "agent", child->agent);
    json_set_string(json, "text", child->text);
    json_set_copy(json, "output", child->output);
    return json;
}

/* The plan's field in a member's output, for the caller to free; or NULL. An upstream agent has no
 * schema, and may just write JSON. */
static cJSON *read_field(const struct plan *plan, const cJSON *output, const char *text)
{
    struct error error;
    bool is_typed = output && !cJSON_IsNull(output);
    cJSON *parsed = !is_typed && text ? json_parse_text(text, &error) : NULL;
    cJSON *value = json_copy(json_member(is_typed ? output : parsed, plan->field));
    json_free(parsed);
    return value;
}

static void fail_for_field(struct core *core, const char *expected)
{
    const struct plan *plan = core->state->turn.plan;
    struct error error;
    error_set(&error, "invalid_output", "%s: the preceding member's output must have \"%s\" as %s",
              plan_kind_name(plan->kind), plan->field, expected);
    turn_fail(core, &error);
}

static void advance_sequence(struct core *core, const struct plan *plan)
{
    const struct child *last = NULL;
    for (size_t stage = 0; stage < plan->members.count; stage++) {
        if (!(last = run(core, plan->members.items[stage], (int64_t)stage)))
            return;
    }
    if (last)
        finish(core, last->text, last->output);
}

static void advance_route(struct core *core, const struct plan *plan)
{
    const struct child *router = run(core, plan->members.items[0], 0);
    if (!router)
        return;
    cJSON *value = read_field(plan, router->output, router->text);
    const char *agent = plan_find_route(plan, value);
    json_free(value);
    const struct child *specialist = agent ? run(core, agent, 1) : NULL;
    if (specialist)
        finish(core, specialist->text, specialist->output);
    else if (!agent)
        fail_for_field(core, "one of the keys of \"to\"");
}

/* The last step reviews what the one before it wrote. */
static int64_t draft_stage(const struct plan *plan, int64_t review_stage)
{
    return plan->members.count > 1 ? review_stage - 1 : review_stage;
}

static void run_out(struct core *core, const struct child *draft, const struct child *review)
{
    struct buffer text = {0};
    buffer_format(&text, "No draft was accepted, and the limit of rounds (%" PRId64 ") is reached.",
                  core->state->turn.plan->count_max);
    core_notice(core, "loop_exhausted", text.data);
    stages_add_section(&text, "Last draft, by", draft->agent, draft->text);
    if (review != draft)
        stages_add_section(&text, "Last feedback, by", review->agent, review->text);
    cJSON *result = cJSON_CreateObject();
    json_set_boolean(result, "exhausted", true);
    json_set(result, "draft", value_of(draft));
    json_set(result, "feedback", value_of(review));
    finish(core, text.data, result);
    json_free(result);
    buffer_free(&text);
}

static void advance_loop(struct core *core, const struct plan *plan)
{
    int64_t step_count = (int64_t)plan->members.count;
    for (int64_t stage = 0;; stage++) {
        const struct child *step = run(core, plan->members.items[stage % step_count], stage);
        if (!step)
            return;
        if ((stage + 1) % step_count)
            continue;
        const struct child *draft = child_at(core->state, draft_stage(plan, stage), 0);
        cJSON *value = read_field(plan, step->output, step->text);
        bool is_boolean = cJSON_IsBool(value), is_done = cJSON_IsTrue(value);
        json_free(value);
        if (!is_boolean)
            fail_for_field(core, "true or false");
        else if (is_done)
            finish(core, draft->text, draft->output);
        else if (stage + 1 >= plan->count_max * step_count)
            run_out(core, draft, step);
        else
            continue;
        return;
    }
}

static void start_all(struct core *core, const struct plan *plan)
{
    for (size_t slot = 0; slot < plan->members.count; slot++)
        start(core, plan->members.items[slot], 0, (int64_t)slot);
}

static void advance_race(struct core *core, const struct plan *plan)
{
    const struct child *winner = first_with(core->state, CHILD_SUCCEEDED);
    if (winner)
        children_stop(core);
    else
        start_all(core, plan);
    if (count_active(core->state))
        return;
    const struct child *loser = first_with(core->state, CHILD_FAILED);
    if (winner)
        finish(core, winner->text, winner->output);
    else
        fail_for(core, loser ? loser : child_at(core->state, 0, 0));
}

/* A failure lets the others finish, so that a retry repeats none of their work. */
static void gather(struct core *core, const cJSON *items)
{
    const struct child *child = first_with(core->state, CHILD_FAILED);
    if (count_active(core->state))
        return;
    if (child) {
        fail_for(core, child);
        return;
    }
    struct buffer text = {0};
    cJSON *result = cJSON_CreateArray();
    for (int slot = 0; (child = child_at(core->state, 0, slot)); slot++) {
        const cJSON *item = cJSON_GetArrayItem(items, slot);
        char *name = json_print_bare(item);
        stages_add_section(&text, item ? "For" : "From", item ? name : child->agent, child->text);
        free(name);
        cJSON *entry = cJSON_CreateObject();
        json_set_string(entry, "agent", child->agent);
        json_set_copy(entry, "item", item);
        json_set(entry, "output", value_of(child));
        json_append(result, entry);
    }
    finish(core, buffer_string(&text), result);
    json_free(result);
    buffer_free(&text);
}

static void advance_parallel(struct core *core, const struct plan *plan)
{
    start_all(core, plan);
    gather(core, NULL);
}

/* The field in the latest output that has it, for the caller to free; or NULL. In the later rounds
 * of a loop, that need not be the last. */
static cJSON *read_items(const struct state *state)
{
    cJSON *items = NULL;
    JSON_EACH (earlier, state->family.parent.earlier) {
        cJSON *value = read_field(state->turn.plan, json_get(earlier, "output"),
                                  json_get_string(earlier, "text"));
        if (value) {
            json_free(items);
            items = value;
        }
    }
    return items;
}

static void advance_each(struct core *core, const struct plan *plan)
{
    const struct state *state = core->state;
    cJSON *items = read_items(state);
    int count = cJSON_GetArraySize(items);
    struct error error;
    if (!state->family.parent.id) {
        error_set(&error, "invalid_output",
                  "each: this agent needs a member before it, in a sequence");
        turn_fail(core, &error);
    } else if (!cJSON_IsArray(items)) {
        fail_for_field(core, "an array");
    } else if (count > limits.fan_out && !child_at(state, 0, 0)) {
        error_set(&error, "too_many_subagents",
                  "each: \"%s\" has %d items, and may have %" PRId64 " (limits.fanOut)",
                  plan->field, count, limits.fan_out);
        turn_fail(core, &error);
    } else {
        int64_t room = first_with(state, CHILD_FAILED) ? 0 : plan->count_max - count_active(state);
        for (int slot = 0; slot < count && room > 0; slot++) {
            room -= !child_at(state, 0, slot);
            start(core, plan->members.items[0], 0, slot);
        }
        gather(core, items);
    }
    json_free(items);
}

static void advance_plan(struct core *core)
{
    static void (*const advance[])(struct core * core, const struct plan *plan) = {
        [PLAN_SEQUENCE] = advance_sequence, [PLAN_PARALLEL] = advance_parallel,
        [PLAN_RACE] = advance_race,         [PLAN_LOOP] = advance_loop,
        [PLAN_ROUTE] = advance_route,       [PLAN_EACH] = advance_each};
    const struct plan *plan = core->state->turn.plan;
    advance[plan->kind](core, plan);
}

static void regenerate(struct core *core, int64_t stage)
{
    LIST_EACH (const struct child, child, &core->state->family.children) {
        if (child->is_current && child->stage == stage && child->status == CHILD_SUCCEEDED)
            children_order(core, child, "regenerate");
    }
}

/* Each child goes on in its own thread, and so keeps what its tools have done. */
static void resume(struct core *core, enum turn_status former, bool regenerates)
{
    const struct state *state = core->state;
    const struct plan *plan = state->turn.plan;
    if (outcome_has_answer(former)) {
        regenerate(core, plan->kind == PLAN_LOOP ? draft_stage(plan, last_stage(state))
                                                 : last_stage(state));
        return;
    }
    LIST_EACH (const struct child, child, &state->family.children) {
        /* Only regenerating gives it more steps. */
        if (child->is_current && child->status != CHILD_SUCCEEDED)
            children_order(core, child,
                           regenerates || text_equal(child->code, "max_steps") ? "regenerate"
                                                                               : "retry");
    }
    /* If no member has failed, the last one's output was of no use to the plan. */
    if (!count_active(state) && text_equal(state->turn.outcome->code, "invalid_output"))
        regenerate(core, last_stage(state));
}

static void ask(struct core *core)
{
    const struct plan *plan = core->agent->plan;
    cJSON *members = core_keep(core, cJSON_CreateArray());
    LIST_EACH (const char, name, &plan->members)
        json_append(members, cJSON_CreateString(name));
    core_record(core,
                &(struct record){RECORD_PLAN_STARTED,
                                 .plan_started = {plan_kind_name(plan->kind), plan->field, members,
                                                  plan->routes, plan->count_max, plan->hands_off}});
    advance_plan(core);
}

const struct agent_kind plan_agent = {ask, .advance = advance_plan, .resumed = resume};

cJSON *stages_list_earlier(const struct state *state, const struct child *child)
{
    const struct plan *plan = state->turn.plan;
    const cJSON *inherited = state->family.parent.earlier;
    cJSON *earlier = inherited ? json_copy(inherited) : cJSON_CreateArray();
    /* A step of a loop sees the latest output of each step, and a specialist none. */
    int64_t seen_count = plan->kind == PLAN_ROUTE ? 0 : (int64_t)plan->members.count;
    for (int64_t stage = child->stage - seen_count; stage < child->stage; stage++) {
        const struct child *before = child_at(state, stage, 0);
        if (before)
            json_append(earlier, describe(before));
    }
    if (plan->kind == PLAN_EACH) {
        cJSON *items = read_items(state), *entry = cJSON_CreateObject();
        json_set_copy(entry, "item", cJSON_GetArrayItem(items, (int)child->slot));
        json_append(earlier, entry);
        json_free(items);
    }
    return earlier;
}
