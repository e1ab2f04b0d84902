#include "gateway/config/agents.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "effect/tool/tool.h"
#include "effect/upstream/upstream.h"
#include "gateway/config/access.h"
#include "gateway/config/behaviour.h"
#include "gateway/config/hooks.h"
#include "gateway/config/mcp.h"
#include "gateway/config/models.h"
#include "gateway/config/plans.h"
#include "gateway/config/skills.h"
#include "gateway/config/tools.h"
#include "gateway/config/upstream.h"
#include "gateway/config/values.h"

#define AGENT(field) offsetof(struct agent, field)

static const struct setting agent_keys[] = {
    {"description", config_read_string, AGENT(description), false},
    {"access", config_read_access, AGENT(access), false},
    {"instructions", config_read_string, AGENT(instructions), false},
    {"maxSteps", config_read_count, AGENT(steps_max), false},
    {"whenBusy", config_read_when_busy, 0, false},
    {"debounce", config_read_duration, AGENT(debounce_ms), false},
    {"model", config_read_model, AGENT(model), false},
    {"upstream", config_read_upstream, 0, false},
    {"sequence", config_read_plan, AGENT(plan), false},
    {"parallel", config_read_plan, AGENT(plan), false},
    {"race", config_read_plan, AGENT(plan), false},
    {"loop", config_read_plan, AGENT(plan), false},
    {"route", config_read_plan, AGENT(plan), false},
    {"each", config_read_plan, AGENT(plan), false},
    {"output", config_read_output, 0, false},
    {"maxRepairs", config_read_repairs, 0, false},
    {"compaction", config_read_compaction, 0, false},
    {"guard", config_read_guard, 0, false},
    {"mcp", config_read_mcp, AGENT(servers), false},
    {"resources", config_read_resources, AGENT(resources), false},
    {"tools", config_read_tools, AGENT(tools), false},
    {"skills", config_read_skills, 0, false},
    {"state", config_read_state, 0, false},
    {0},
};

/* What only a model can use, and why. */
static const struct {
    const char *key;
    const char *reason;
} model_only_keys[] = {
    {"instructions", "writes its own prompt"},
    {"tools", "runs its own tools"},
    {"mcp", "runs its own tools"},
    {"skills", "writes its own prompt"},
    {"maxSteps", "takes its own steps"},
    {"output", "gives its own result"},
    {"maxRepairs", "gives its own result"},
    {"compaction", "writes its own prompt"},
    {"guard", "acts by itself"},
    {"resources", "runs its own tools"},
    {"state", "edits the state by itself"},
};

static const char *const kind_keys[] = {"model", "upstream", "sequence", "parallel",
                                        "race",  "loop",     "route",    "each"};

static bool check_kind(const struct config_node *node, struct error *error)
{
    const char *kind = NULL;
    for (size_t index = 0; index < COUNT_OF(kind_keys); index++) {
        if (!config_node_member(node, kind_keys[index]))
            continue;
        if (kind)
            return config_node_fail(node, error, "takes either \"%s\" or \"%s\", not both", kind,
                                    kind_keys[index]);
        kind = kind_keys[index];
    }
    for (size_t index = 0; kind && !text_equal(kind, "model") && index < COUNT_OF(model_only_keys);
         index++) {
        const struct config_node *member = config_node_member(node, model_only_keys[index].key);
        if (member && text_equal(kind, "upstream"))
            return config_node_fail(member, error, "cannot go with \"upstream\": that agent %s",
                                    model_only_keys[index].reason);
        if (member)
            return config_node_fail(member, error, "cannot go with \"%s\": give it to a member",
                                    kind);
    }
    return true;
}

static struct agent *add_agent(struct list *agents)
{
    struct agent *agent = memory_allocate(sizeof *agent);
    list_append(agents, agent);
    agent->steps_max = AGENT_STEPS_MAX_DEFAULT;
    agent->repairs_max = AGENT_REPAIRS_MAX_DEFAULT;
    agent->model.retry = RETRY_POLICY_DEFAULT;
    return agent;
}

static bool check_resources(const struct config_node *node, const struct agent *agent,
                            struct error *error)
{
    const struct config_node *tools = config_node_member(node, "tools");
    LIST_EACH (const struct agent_tool, tool, &agent->tools) {
        const struct config_node *own = tools ? config_node_member(tools, tool->name) : NULL;
        const struct config_node *url = own ? config_node_member(own, "url") : NULL;
        if (tool->resource && !agent_find_resource(agent, tool->resource))
            return config_node_fail(config_node_member(own, "resource"), error,
                                    "is not among the agent's \"resources\"");
        if (agent->resources.count && !tool->resource && url && strstr(url->text, "{resourceId}"))
            return config_node_fail(
                url, error,
                "has {resourceId}, which the model would fill: add the key \"resource\"");
    }
    return true;
}

static bool read_agent(const struct config_node *node, void *agents, struct error *error)
{
    struct agent *agent = add_agent(agents);
    if (!config_read_name(node, &agent->name, error))
        return false;
    if (!check_kind(node, error))
        return false;
    if (!setting_read(node, agent_keys, agent, error) || !check_resources(node, agent, error))
        return false;
    return agent->model.client || agent->upstream || agent->plan ||
           config_node_fail(node, error,
                            "needs the key \"model\" or \"upstream\", or one of sequence, "
                            "parallel, race, loop, route and each");
}

bool config_read_agents(const struct config_node *node, void *field, struct error *error)
{
    struct list *agents = field;
    bool valid = setting_each(node, CONFIG_MAPPING, read_agent, agents, error) &&
                 (agents->count || config_node_fail(node, error, "needs at least one agent")) &&
                 config_check_members(node, agents, error);
    if (valid)
        config_close_agents(agents);
    return valid;
}

bool config_add_upstream_agent(struct list *agents, const char *url, struct error *error)
{
    struct agent *agent = add_agent(agents);
    agent->name = memory_copy_string("default");
    agent->upstream = upstream_create(&(struct upstream_settings){.url = url}, error);
    return agent->upstream || error_prefix(error, "--upstream: ");
}

void config_free_agents(struct list *agents)
{
    LIST_EACH (struct agent, agent, agents) {
        free(agent->name);
        free(agent->description);
        free(agent->instructions);
        config_free_model(&agent->model);
        config_free_model(&agent->compaction.model);
        free(agent->compaction.instructions);
        config_free_mcp(&agent->servers);
        config_free_resources(&agent->resources);
        tool_free(agent->guard.tool);
        json_free(agent->output);
        schema_free(agent->output_schema);
        schema_free(agent->state_schema);
        upstream_free(agent->upstream);
        plan_free(agent->plan);
        config_free_tools(&agent->tools);
        free(agent);
    }
    list_free(agents);
}
