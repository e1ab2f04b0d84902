#include "core/agent.h"

#include "base/text.h"

const struct agent *agent_find(const struct list *agents, const char *name)
{
    LIST_EACH (const struct agent, agent, agents)
        if (text_equal(agent->name, name ? name : "default"))
            return agent;
    return !name && agents->count == 1 ? list_at(agents, 0) : NULL;
}

const struct agent_tool *agent_find_tool(const struct agent *agent, const char *name)
{
    if (!agent)
        return NULL;
    LIST_EACH (const struct agent_tool, tool, &agent->tools)
        if (text_equal(tool->name, name))
            return tool;
    return NULL;
}
