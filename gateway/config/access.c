#include "gateway/config/access.h"

#include "base/table.h"
#include "core/agent/agent.h"

/* What stands between an agent and a member. Each can take the place of those before it. */
enum barrier {
    BARRIER_NONE,
    BARRIER_ANSWER_GUARD,
    BARRIER_USER_APPROVAL,
    BARRIER_CALL_GUARD,
    BARRIER_OPERATOR_APPROVAL,
};

/* Tables of agents by name. */
struct walk {
    const struct list *agents;
    struct table behind; /* those that a barrier protects, and those with a way round it */
    struct table seen;
};

static enum barrier barrier_of(const struct agent *agent, const struct agent_tool *tool)
{
    if (tool->needs_operator)
        return BARRIER_OPERATOR_APPROVAL;
    if (tool->guard.tool || agent->guards_tools)
        return BARRIER_CALL_GUARD;
    if (tool->needs_approval)
        return BARRIER_USER_APPROVAL;
    return agent->guards_answer ? BARRIER_ANSWER_GUARD : BARRIER_NONE;
}

/* Appends the names of the members that it reaches through no more than that barrier. */
static void list_members(const struct agent *agent, enum barrier strongest, struct list *names)
{
    LIST_EACH (const struct agent_tool, tool, &agent->tools) {
        if (tool->agent && barrier_of(agent, tool) <= strongest)
            list_append(names, tool->agent);
    }
    if (!agent->plan)
        return;
    LIST_EACH (char, name, &agent->plan->members)
        list_append(names, name);
    JSON_EACH (route, agent->plan->routes)
        list_append(names, route->valuestring);
}

static void add_with_members(struct walk *walk, const char *name)
{
    if (!table_add(&walk->behind, name))
        return;
    struct list names = {0};
    list_members(agent_find(walk->agents, name), BARRIER_OPERATOR_APPROVAL, &names);
    LIST_EACH (const char, member, &names)
        add_with_members(walk, member);
    list_free(&names);
}

/* Whether the agent is behind the barrier or leads round it. What users may ask anyway does not. */
static bool add_if_way_round(struct walk *walk, const struct agent *agent, enum barrier barrier)
{
    if (agent->access == AGENT_ACCESS_USERS)
        return false;
    if (table_add(&walk->seen, agent->name)) {
        struct list names = {0};
        list_members(agent, barrier - 1, &names);
        LIST_EACH (const char, member, &names) {
            if (add_if_way_round(walk, agent_find(walk->agents, member), barrier))
                table_add(&walk->behind, agent->name);
        }
        list_free(&names);
    }
    return table_get(&walk->behind, agent->name) != NULL;
}

static void finish(struct walk *walk)
{
    LIST_EACH (struct agent, agent, walk->agents)
        agent->is_closed |=
            agent->access != AGENT_ACCESS_USERS && table_get(&walk->behind, agent->name);
    table_free(&walk->behind);
    table_free(&walk->seen);
}

static void close_behind(const struct list *agents, const struct agent *caller,
                         const struct agent_tool *tool)
{
    struct walk walk = {.agents = agents};
    add_with_members(&walk, tool->agent);
    /* The agent that has the barrier is the intended way in, whatever its other tools reach. */
    table_add(&walk.seen, caller->name);
    LIST_EACH (const struct agent, agent, agents)
        add_if_way_round(&walk, agent, barrier_of(caller, tool));
    finish(&walk);
}

void config_close_agents(const struct list *agents)
{
    struct walk stated = {.agents = agents};
    LIST_EACH (const struct agent, agent, agents) {
        if (agent->access == AGENT_ACCESS_OPERATORS)
            add_with_members(&stated, agent->name);
        LIST_EACH (const struct agent_tool, tool, &agent->tools) {
            if (tool->agent && barrier_of(agent, tool) != BARRIER_NONE)
                close_behind(agents, agent, tool);
        }
    }
    finish(&stated);
}
