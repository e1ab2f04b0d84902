#include "gateway/config/agent/agents.h"

#include <stdlib.h>
#include <string.h>

#include "base/json/json_build.h"
#include "base/memory.h"
#include "base/text.h"
#include "effect/tool/tool.h"
#include "gateway/config/access.h"
#include "gateway/config/agent/hooks.h"
#include "gateway/config/agent/mcp.h"
#include "gateway/config/agent/models.h"
#include "gateway/config/agent/plans.h"
#include "gateway/config/agent/skills.h"
#include "gateway/config/agent/tools.h"
#include "gateway/config/agent/upstream.h"
#include "gateway/config/auth.h"
#include "gateway/config/parse/values.h"

static bool read_schema(const struct config_node *node, cJSON **document, struct schema **schema,
                        struct error *error)
{
    if (!setting_read_value(node, &config_object, document, error))
        return false;
    if (!*document)
        return config_node_fail(node, error, "must be a JSON Schema");
    *schema = schema_compile(*document, error);
    return *schema || config_node_fail(node, error, "%s", error->message);
}

static bool read_output(const struct config_node *node, void *field, struct error *error)
{
    struct agent *agent = field;
    return read_schema(node, &agent->output, &agent->output_schema, error);
}

static cJSON *describe_patch(void)
{
    return json_build("{type: object, required: [patch], properties: {patch: {type: array, items: {"
                      "type: object, required: [op, path], properties: {"
                      "op: {type: string, enum: [add, remove, replace, move, copy, test]}, "
                      "path: {type: string}, from: {type: string}, value: {}}}}}}");
}

static bool read_state(const struct config_node *node, void *field, struct error *error)
{
    struct agent *agent = field;
    cJSON *document = NULL;
    struct buffer description = {0};
    bool valid = read_schema(node, &document, &agent->state_schema, error);
    buffer_append_string(
        &description, "Edit the state that is shared with the user, with a JSON Patch (RFC 6902). "
                      "It starts as {}, and the result must fit this JSON Schema: ");
    json_write(&description, document);
    valid = valid && config_tool_add(node, &agent->tools, AGENT_STATE_TOOL_NAME, description.data,
                                     describe_patch(), NULL, error);
    buffer_free(&description);
    json_free(document);
    return valid;
}

static bool read_code_mode(const struct config_node *node, void *field, struct error *error)
{
    struct agent *agent = field;
    bool is_on = false;
    if (!setting_read_value(node, &config_boolean, &is_on, error))
        return false;
    if (is_on && agent_find_tool(agent, AGENT_PROGRAM_TOOL_NAME))
        return config_node_fail(node, error, "brings a tool named %s, and \"tools\" has one too",
                                AGENT_PROGRAM_TOOL_NAME);
    if (!is_on)
        return true;
    agent->program_tool = config_tool_create(
        AGENT_PROGRAM_TOOL_NAME,
        "Run a program that calls the declared tools, and get what it returns.",
        json_build("{type: object, required: [code], properties: {code: {type: string}}}"), NULL);
    agent->program_tool->retry = (struct retry_policy)RETRY_POLICY_OF_CODE;
    return true;
}

static const struct setting_type output = {.read = read_output, .schema = "{'type':'object'}"};
static const struct setting_type state = {.read = read_state, .schema = "{'type':'object'}"};

#define COMPACTION(field) offsetof(struct agent_compaction, field)

static const struct setting compaction_keys[] = {
    {"after", &config_size, COMPACTION(after_bytes), .absent = "when the model refuses it",
     .help = "The size past which a conversation is summarised, as in `200KiB`."},
    {"keepTurns", &config_count, COMPACTION(kept_turns), SETTING_BUILT_IN(AGENT_KEPT_TURNS_DEFAULT),
     .help = "The latest turns, the present one included, that stay as they are."},
    {"instructions", &config_filled, COMPACTION(instructions), .absent = "built in",
     .help = "For the model that summarises."},
    {"model", &config_model, COMPACTION(model), .absent = "the agent's",
     .help = "The model that summarises. It takes no `fallback`."},
    {0},
};

static bool check_compaction(const struct config_node *node, void *field, struct error *error)
{
    const struct agent_compaction *settings = field;
    return !settings->model.fallback ||
           config_node_fail(config_node_member(node, "model"), error,
                            "takes no \"fallback\": a turn goes on without its summary");
}

static const struct setting_type compaction = {
    .keys = compaction_keys, .check = check_compaction, .schema = "{'type':'object'}"};

static const struct setting_choice access_choices[] = {
    {"users", AGENT_ACCESS_USERS},
    {"operators", AGENT_ACCESS_OPERATORS},
    {0},
};

static const struct setting_choice busy_choices[] = {
    {"queue", BUSY_QUEUE},
    {"reject", BUSY_REJECT},
    {"interrupt", BUSY_INTERRUPT},
    {"steer", BUSY_STEER},
    {0},
};

#define AGENT(field) offsetof(struct agent, field)

/* With the reason why an upstream agent has no use for it. */
#define NEEDS_MODEL(why) .needs = "model", .reason = why

static const struct setting agent_keys[] = {
    {"description", &config_string, AGENT(description), .help = "What the agent is for."},
    {"access", SETTING_TYPE(.choices = access_choices), AGENT(access),
     .absent = "`users`, unless that [skips an approval or a guard](access.md#members)",
     .help = "Who may see the agent and ask it directly."},
    {"allow", &config_claim_rule, AGENT(allow), .absent = "all users",
     .help = "`{CLAIM: [values]}`. Only [users who have these](tenants.md#agents-for-some-users) "
             "see it and ask it."},
    {"instructions", &config_string, AGENT(instructions), NEEDS_MODEL("writes its own prompt"),
     .help = "The system prompt."},
    {"maxSteps", &config_count, AGENT(steps_max), SETTING_BUILT_IN(AGENT_STEPS_MAX_DEFAULT),
     NEEDS_MODEL("takes its own steps"), .help = "The most model answers in one turn."},
    {"whenBusy", SETTING_TYPE(.choices = busy_choices), AGENT(when_busy), .preset = "queue",
     .help = "What happens to a message that [arrives during a "
             "turn](agents.md#control-of-a-running-turn)."},
    {"debounce", &config_duration, AGENT(debounce_ms), .preset = "0",
     .help = "How long a turn waits for further messages before it starts."},
    {"model", &config_model, AGENT(model), .is_alternative = true,
     .help = "The [model](#models) that answers."},
    {"upstream", &config_upstream, .is_alternative = true,
     .help =
         "An [AG-UI server](#upstream-agents) that does the work, in place of a model and tools."},
    {"sequence", &config_members, AGENT(plan), .is_alternative = true,
     .help = "A list of [members](#composites) that run in order."},
    {"parallel", &config_members, AGENT(plan), .is_alternative = true,
     .help = "A list of members that all run at once."},
    {"race", &config_members, AGENT(plan), .is_alternative = true,
     .help = "A list of members that run at once, until the first succeeds."},
    {"loop", &config_loop, AGENT(plan), .is_alternative = true,
     .help = "Members that run in order until the last is satisfied."},
    {"route", &config_route, AGENT(plan), .is_alternative = true,
     .help = "One member chooses another."},
    {"each", &config_each, AGENT(plan), .is_alternative = true,
     .help = "One member for every item of a list."},
    {"output", &output, NEEDS_MODEL("gives its own result"),
     .help = "A JSON Schema for [the answer](agents.md#typed-output)."},
    {"maxRepairs", SETTING_NUMBER(0, 20), AGENT(repairs_max), .preset = "2",
     NEEDS_MODEL("gives its own result"),
     .help = "How often in a turn a rejected answer is asked for again."},
    {"compaction", &compaction, AGENT(compaction), NEEDS_MODEL("writes its own prompt"),
     .help = "[Summarises](agents.md#long-conversations) older turns for the model."},
    {"guard", &config_guard, NEEDS_MODEL("acts by itself"),
     .help = "A [hook](#hooks) that is [asked](agents.md#guards) before a tool runs, and before an "
             "answer is shown."},
    {"mcp", &config_mcp, AGENT(servers), NEEDS_MODEL("runs its own tools"),
     .help = "[MCP servers](mcp.md#keys) by name."},
    {"resources", &config_resources, AGENT(resources), NEEDS_MODEL("runs its own tools"),
     .help = "[Resources](agents.md#resources) by name, which are opened for a turn's tools."},
    {"tools", &config_tools, AGENT(tools), NEEDS_MODEL("runs its own tools"),
     .help = "[Tools](#tools) by name."},
    {"skills", &config_skills, NEEDS_MODEL("writes its own prompt"),
     .help = "A folder of [skills](tools.md#skills), each a folder with a `SKILL.md`."},
    {"state", &state, NEEDS_MODEL("edits the state by itself"),
     .help = "A JSON Schema for the [shared state](agents.md#shared-state), which the model may "
             "then edit."},
    {"codeMode", SETTING_TYPE(.base = &config_boolean, .read = read_code_mode), .absent = "`false`",
     NEEDS_MODEL("runs its own tools"),
     .help = "The model [writes programs](extending.md#code-mode) that call its tools."},
    {0},
};

static bool check_kind(const struct config_node *node, struct error *error)
{
    const char *kind = NULL;
    for (const struct setting *row = agent_keys; row->key; row++) {
        if (!row->is_alternative || !config_node_member(node, row->key))
            continue;
        if (kind)
            return config_node_fail(node, error, "takes either \"%s\" or \"%s\", not both", kind,
                                    row->key);
        kind = row->key;
    }
    if (!kind)
        return setting_check_keys(node, agent_keys, error) &&
               config_node_fail(node, error,
                                "needs the key \"model\" or \"upstream\", or one of sequence, "
                                "parallel, race, loop, route and each");
    for (const struct setting *row = agent_keys; row->key; row++) {
        const struct config_node *member = config_node_member(node, row->key);
        if (!member || !row->reason || text_equal(kind, row->needs))
            continue;
        if (text_equal(kind, "upstream"))
            return config_node_fail(member, error, "cannot go with \"upstream\": that agent %s",
                                    row->reason);
        return config_node_fail(member, error, "cannot go with \"%s\": give it to a member", kind);
    }
    return true;
}

static struct agent *add_agent(struct list *agents, const char *name)
{
    struct agent *agent = memory_allocate(sizeof *agent);
    list_append(agents, agent);
    agent->name = memory_copy_string(name);
    agent->steps_max = AGENT_STEPS_MAX_DEFAULT;
    setting_preset(agent_keys, agent);
    setting_preset(config_retry.keys, &agent->model.retry);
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
    struct agent *agent = add_agent(agents, node->key);
    return check_kind(node, error) && setting_amend(node, agent_keys, agent, error) &&
           check_resources(node, agent, error);
}

static bool check_agents(const struct config_node *node, void *field, struct error *error)
{
    struct list *agents = field;
    if (!agents->count)
        return config_node_fail(node, error, "needs at least one agent");
    if (!config_check_members(node, agents, error))
        return false;
    config_close_agents(agents);
    return true;
}

const struct setting_type config_agents = {
    .values = SETTING_TYPE(.name = "agent", .keys = agent_keys, .read = read_agent),
    .has_names = true,
    .check = check_agents,
    .schema = "{'type':'object','minProperties':1}",
};

bool config_complete_agents(const struct config_node *node, const struct list *agents,
                            const struct processor_settings *runners, struct error *error)
{
    LIST_EACH (struct agent, agent, agents) {
        agent->runners = *runners;
        if (agent->program_tool && !runners->code_host)
            return config_node_fail(
                config_node_member(config_node_member(node, agent->name), "codeMode"), error,
                "needs codeHost, which runs the programs");
    }
    return true;
}

bool config_add_upstream_agent(struct list *agents, const char *url, struct error *error)
{
    struct agent *agent = add_agent(agents, "default");
    return config_set_upstream(agent, &(struct upstream_settings){.url = url}, error) ||
           error_prefix(error, "--upstream: ");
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
        config_free_upstream(agent);
        json_free(agent->allow);
        plan_free(agent->plan);
        config_free_tools(&agent->tools);
        config_free_tool(agent->program_tool);
        free(agent);
    }
    list_free(agents);
}
