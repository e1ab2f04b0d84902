/* A random tree of agents, whose members run as threads of their own. */
#include "agents.h"
#include "base/limits.h"
#include "kin.h"

enum {
    DEPTH_MAX = 3,
    AGENT_COUNT_ENOUGH = 5, /* from there on, only leaves are added */
};

static struct agent *add_agent(int depth, bool is_typed);

static struct agent *add_leaf(void)
{
    const char *name = sim_name("leaf");
    if (sim_chance(25))
        return agents_add_upstream(name);
    struct agent *agent = sim_chance(30) ? agents_add_model(name) : agents_add_clerk(name);
    /* The tool that needs no approval is the one that gets to open a resource before a stop. */
    if (agent->resources.count)
        ((struct agent_tool *)agent->tools.items[0])->resource = "box";
    return agent;
}

static struct agent *add_delegator(int depth)
{
    const char *first = add_agent(depth + 1, false)->name;
    const char *second = sim_chance(50) ? first : add_agent(depth + 1, false)->name;
    const char *name = sim_name("boss");
    struct agent *agent = sim_chance(70) ? agents_add_model(name) : agents_add_clerk(name);
    agents_delegate(agent, 0, first);
    if (second != first || sim_chance(50))
        agents_delegate(agent, 1, second);
    return agent;
}

static void add_member(struct plan *plan, const struct agent *agent)
{
    list_append(&plan->members, memory_copy_string(agent->name));
}

static struct plan *create_plan(enum plan_kind kind, const char *field)
{
    struct plan *plan = memory_allocate(sizeof *plan);
    *plan = (struct plan){kind, .field = memory_copy_string(field)};
    if (kind == PLAN_LOOP || kind == PLAN_EACH)
        plan->count_max = 1 + (int64_t)sim_below(2);
    return plan;
}

static struct agent *finish_plan(struct plan *plan)
{
    struct agent *agent = agents_add_composite(sim_name(plan_kind_name(plan->kind)), plan);
    agent->has_handoff = plan->hands_off;
    LIST_EACH (const char, name, &plan->members)
        agent->has_handoff |= agent_find(agents_list(), name)->has_handoff;
    JSON_EACH (route, plan->routes)
        agent->has_handoff |= agent_find(agents_list(), route->valuestring)->has_handoff;
    return agent;
}

/* An `each` gets its items from the member before it in a sequence. */
static struct agent *add_fan_out(int depth)
{
    struct plan *plan = create_plan(PLAN_SEQUENCE, NULL), *each = create_plan(PLAN_EACH, "items");
    add_member(plan, add_agent(DEPTH_MAX, true));
    add_member(each, add_agent(depth + 2, false));
    add_member(plan, finish_plan(each));
    return finish_plan(plan);
}

static struct agent *add_route(int depth)
{
    struct plan *plan = create_plan(PLAN_ROUTE, "to");
    add_member(plan, add_agent(depth + 1, true));
    plan->routes = cJSON_CreateObject();
    json_set_string(plan->routes, "left", add_agent(depth + 1, false)->name);
    json_set_string(plan->routes, "right", add_agent(depth + 1, false)->name);
    plan->hands_off = sim_chance(50);
    return finish_plan(plan);
}

static struct agent *add_composite(int depth, bool is_typed)
{
    static const enum plan_kind kinds[] = {PLAN_SEQUENCE, PLAN_PARALLEL, PLAN_RACE, PLAN_RACE,
                                           PLAN_LOOP,     PLAN_ROUTE,    PLAN_EACH};
    if (sim_chance(20))
        return add_delegator(depth);
    enum plan_kind kind = kinds[sim_below(COUNT_OF(kinds))];
    if (kind == PLAN_ROUTE || kind == PLAN_EACH)
        return kind == PLAN_ROUTE ? add_route(depth) : add_fan_out(depth);
    struct plan *plan = create_plan(kind, kind == PLAN_LOOP ? "ok" : NULL);
    for (size_t count = sim_chance(75) ? 2 : 1 + 2 * sim_below(2); count > 0; count--)
        add_member(plan, add_agent(depth + 1, is_typed || (kind == PLAN_LOOP && count == 1)));
    return finish_plan(plan);
}

/* One whose output decides something mostly has the field for it. A leaf may be in many places. */
static struct agent *add_agent(int depth, bool is_typed)
{
    bool has_room = depth < DEPTH_MAX && agents_list()->count < AGENT_COUNT_ENOUGH;
    struct agent *agent = sim_chance(15) ? sim_pick(agents_list()) : NULL;
    if (has_room && sim_chance(is_typed ? 10 : 35))
        agent = add_composite(depth, is_typed);
    else if (!agent || agent->plan || (!agent->upstream && agent_forwards(agent)))
        agent = add_leaf();
    if (is_typed)
        agents_type_output(agent);
    return agent;
}

/* Each member is one more chance to fail, so with less trouble more turns get to their end. */
static void configure(void)
{
    sim.trouble_percent = 40 + 30 * sim_below(3);
    agents_favour(add_composite(0, false));
    limits.queued_signals = 1 + (int64_t)sim_below(2);
    if (sim_chance(8))
        limits.subagent_depth = 1;
    if (sim_chance(8))
        limits.fan_out = 2;
}

static const struct check *const checks[] = {&check_kin,       &check_lives,  &check_plans,
                                             &check_approvals, &check_totals, NULL};

static const char *const situations[] = {
    "sequence answered",
    "parallel answered",
    "race answered",
    "loop answered",
    "route answered",
    "each answered",
    "agent answered as a tool",
    "answer lost to an earlier one",
    "answer reached a grandchild",
    "conversation handed off",
    "holder began at a checkpoint",
    "journal read from the archive",
    "lease taken over",
    "signal given up",
    "signal repeated",
    "signal's verdict lost",
    "loop ran out",
    "member failed its parent",
    "member given an item",
    "member given an output",
    "member regenerated",
    "member retried",
    "member's approval expired",
    "member's approved tool started",
    "member's text shown",
    "operator answered a member",
    "race stopped a loser",
    "report overtaken",
    "response opened amid members",
    "run converged",
    "stop reached grandchildren",
    "stopped member closed a resource",
    "upstream member answered",
    NULL,
};

const struct scenario family_scenario = {"family", configure, 8, checks, 150, situations};
