#include "gateway/config/agents.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/agent.h"
#include "gateway/config/models.h"
#include "gateway/config/tools.h"
#include "gateway/config/upstream.h"
#include "gateway/config/values.h"
#include "model/model.h"
#include "upstream/upstream.h"

static bool read_when_busy(const struct config_node *node, void *agent __attribute__((unused)),
                           struct error *error)
{
    return text_equal(node->text, "queue") || config_node_fail(node, error, "must be queue");
}

#define AGENT(field) offsetof(struct agent, field)

static const struct setting agent_keys[] = {
    {"description", config_read_string, AGENT(description), false},
    {"instructions", config_read_string, AGENT(instructions), false},
    {"maxSteps", config_read_count, AGENT(steps_max), false},
    {"whenBusy", read_when_busy, 0, false},
    {"model", config_read_model, 0, false},
    {"upstream", config_read_upstream, 0, false},
    {"tools", config_read_tools, AGENT(tools), false},
    {0},
};

/* What only a model can use, and why. */
static const struct {
    const char *key;
    const char *reason;
} model_only_keys[] = {
    {"instructions", "writes its own prompt"},
    {"tools", "runs its own tools"},
    {"maxSteps", "takes its own steps"},
};

static bool check_upstream_keys(const struct config_node *node, struct error *error)
{
    if (config_node_member(node, "model"))
        return config_node_fail(node, error, "takes either \"model\" or \"upstream\", not both");
    for (size_t index = 0; index < COUNT_OF(model_only_keys); index++) {
        const struct config_node *member = config_node_member(node, model_only_keys[index].key);
        if (member)
            return config_node_fail(member, error, "cannot go with \"upstream\": that agent %s",
                                    model_only_keys[index].reason);
    }
    return true;
}

static struct agent *add_agent(struct list *agents)
{
    struct agent *agent = memory_allocate(sizeof *agent);
    list_append(agents, agent);
    agent->steps_max = AGENT_STEPS_MAX_DEFAULT;
    agent->model_retry = RETRY_POLICY_DEFAULT;
    return agent;
}

static bool read_agent(const struct config_node *node, void *agents, struct error *error)
{
    struct agent *agent = add_agent(agents);
    if (!config_read_name(node, &agent->name, error))
        return false;
    if (config_node_member(node, "upstream") && !check_upstream_keys(node, error))
        return false;
    if (!setting_read(node, agent_keys, agent, error))
        return false;
    return agent->model || agent->upstream ||
           config_node_fail(node, error, "needs the key \"model\" or \"upstream\"");
}

bool config_read_agents(const struct config_node *node, void *field, struct error *error)
{
    struct list *agents = field;
    return setting_each(node, CONFIG_MAPPING, read_agent, agents, error) &&
           (agents->count || config_node_fail(node, error, "needs at least one agent"));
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
        free(agent->model_api);
        free(agent->model_name);
        model_free(agent->model);
        upstream_free(agent->upstream);
        config_free_tools(&agent->tools);
        free(agent);
    }
    list_free(agents);
}
