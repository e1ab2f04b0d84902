#include "agents.h"

#include "base/limits.h"
#include "sim.h"

static struct retry_policy choose_retry(void)
{
    struct retry_policy policy = RETRY_POLICY_DEFAULT;
    policy.attempts_max = 1 + (int)sim_below(4);
    policy.initial_interval_ms = sim_chance(25) ? 2500 : 100;
    policy.duration_max_ms = sim_chance(20) ? 6000 : 0;
    return policy;
}

static struct agent_tool *add_tool(struct agent *agent, char *name)
{
    struct error error;
    struct agent_tool *tool = sim_allocate(sizeof *tool);
    tool->name = name;
    tool->description = "";
    tool->retry = choose_retry();
    tool->parameters = sim_keep(
        sim_json("{'type':'object','properties':{'n':{'type':'number'}},'required':['n']}"));
    tool->schema = schema_compile(tool->parameters, &error);
    list_append(&agent->tools, tool);
    return tool;
}

bool agents_accept_arguments(const cJSON *arguments)
{
    return cJSON_IsNumber(json_get(arguments, "n"));
}

static void configure_model(struct agent *agent)
{
    agent->instructions = "Help.";
    agent->model.api = "simulated";
    agent->steps_max = 2 + (int)sim_below(4);
    add_tool(agent, "look");
    add_tool(agent, "pay")->needs_approval = true;
    struct agent_tool *guarded = add_tool(agent, "wire");
    guarded->needs_approval = true;
    guarded->needs_operator = sim_chance(50);
    guarded->approval_timeout_ms = sim_chance(70) ? 500 + (int64_t)sim_below(5000) : 0;
}

static struct agent_hook make_hook(struct agent *agent)
{
    return (struct agent_hook){(struct tool *)agent, choose_retry()};
}

/* A model with some of all that makes the core call out for its own ends. */
static void configure_tasks(struct agent *agent)
{
    struct error error;
    configure_model(agent);
    agent->steps_max += 2;
    agent->guard = make_hook(agent);
    agent->guards_tools = sim_chance(60);
    agent->guards_answer = sim_chance(40);
    agent->repairs_max = (int64_t)sim_below(3);
    if (sim_chance(30)) {
        agent->output = sim_keep(sim_json("{'type':'number'}"));
        agent->output_schema = schema_compile(agent->output, &error);
    }
    if (sim_chance(50)) {
        agent->model.fallback = sim_allocate(sizeof *agent->model.fallback);
        *agent->model.fallback = (struct agent_model){"other", .retry = agent->model.retry};
    }
    if (sim_chance(50))
        agent->compaction = (struct agent_compaction){40, .kept_turns = 1 + (int)sim_below(2)};

    struct agent_resource *resource = sim_allocate(sizeof *resource);
    resource->name = "box";
    resource->open = make_hook(agent);
    resource->close = make_hook(agent);
    list_append(&agent->resources, resource);
    LIST_EACH (struct agent_tool, tool, &agent->tools)
        tool->resource = sim_chance(50) ? "box" : NULL;
    if (sim_chance(50)) {
        struct agent_server *server = sim_allocate(sizeof *server);
        server->defaults = (struct agent_tool){"far", .retry = choose_retry()};
        server->lister = (struct tool *)agent;
        list_append(&agent->servers, server);
    }
}

static void configure_upstream(struct agent *agent)
{
    agent->upstream = (struct upstream *)agent; /* the core never looks inside */
    agent->upstream_repeats = sim_chance(60);
}

static const struct kind {
    char *name;
    void (*configure)(struct agent *agent);
    const struct performer *performer;
} kinds[] = {
    {"desk", configure_model, &fake_model},
    {"clerk", configure_tasks, &fake_model},
    {"remote", configure_upstream, &fake_upstream},
};

static struct list agents; /* in the order of `kinds` */
static const struct agent *favourite;
static size_t change_percent;
static bool has_webhook;

void agents_begin(void)
{
    for (size_t index = 0; index < COUNT_OF(kinds); index++) {
        struct agent *agent = sim_allocate(sizeof *agent);
        agent->name = kinds[index].name;
        agent->model.retry = choose_retry();
        agent->when_busy = sim_chance(50) ? (enum agent_busy)sim_below(BUSY_STEER + 1) : BUSY_QUEUE;
        agent->debounce_ms = sim_chance(20) ? 100 + (int64_t)sim_below(2500) : 0;
        kinds[index].configure(agent);
        list_append(&agents, agent);
    }
    favourite = sim_pick(&agents);
    change_percent = sim_chance(30) ? 60 : 0;
    has_webhook = sim_chance(30);
    limits.queued_signals = sim_chance(25) ? 2 : 100;
}

void agents_end(void)
{
    LIST_EACH (struct agent, agent, &agents) {
        LIST_EACH (struct agent_tool, tool, &agent->tools)
            schema_free(tool->schema);
        list_free(&agent->tools);
        list_free(&agent->resources);
        list_free(&agent->servers);
        schema_free(agent->output_schema);
    }
    list_free(&agents);
}

const struct list *agents_list(void)
{
    return &agents;
}

const struct performer *agents_performer(const struct agent *agent)
{
    return kinds[list_index(&agents, agent)].performer;
}

bool agents_have_webhook(void)
{
    return has_webhook;
}

const char *agents_pick_name(void)
{
    const struct agent *agent = sim_chance(change_percent) ? sim_pick(&agents) : favourite;
    return agent->name;
}
