#include "gateway/config/agents.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/agent.h"
#include "gateway/config/models.h"
#include "gateway/config/tools.h"
#include "gateway/config/values.h"
#include "model/model.h"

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
    {"model", config_read_model, 0, true},
    {"tools", config_read_tools, AGENT(tools), false},
    {0},
};

static bool read_agent(const struct config_node *node, void *agents, struct error *error)
{
    struct agent *agent = memory_allocate(sizeof *agent);
    list_append(agents, agent);
    agent->steps_max = AGENT_STEPS_MAX_DEFAULT;
    agent->model_retry = RETRY_POLICY_DEFAULT;
    return config_read_name(node, &agent->name, error) &&
           setting_read(node, agent_keys, agent, error);
}

bool config_read_agents(const struct config_node *node, void *field, struct error *error)
{
    return setting_each(node, CONFIG_MAPPING, read_agent, field, error) &&
           (node->children.count || config_node_fail(node, error, "needs at least one agent"));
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
        config_free_tools(&agent->tools);
        free(agent);
    }
    list_free(agents);
}
