#include "core/agent/model/toolbox.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

char *toolbox_subject(const struct agent *agent, const char *name)
{
    return memory_format("%s/%s", agent->name, name);
}

const char *toolbox_name_in(const char *subject)
{
    const char *slash = strrchr(subject, '/');
    return slash ? slash + 1 : subject;
}

const cJSON *toolbox_catalog(const struct state *state, const struct agent *agent,
                             const struct agent_server *server)
{
    char *subject = toolbox_subject(agent, server->defaults.name);
    bool is_listed = json_get_boolean(state->turn.listed, subject, false);
    const cJSON *catalog = is_listed ? json_get(state->catalogs, subject) : NULL;
    free(subject);
    return catalog;
}

static struct toolbox_tool describe_own(const struct agent_tool *own)
{
    return (struct toolbox_tool){own->name, own, .tool = own->tool};
}

static struct toolbox_tool describe_listed(const struct agent_server *server, const cJSON *listing)
{
    struct toolbox_tool tool = {json_get_string(listing, "name"), &server->defaults,
                                server->defaults.tool, .listing = listing};
    LIST_EACH (const struct agent_tool, override, &server->overrides) {
        if (text_equal(override->name, json_get_string(listing, "remoteName")))
            tool.policy = override;
    }
    tool.guard = server->defaults.guard.tool ? &server->defaults.guard : NULL;
    return tool;
}

/* It has no policy if the configuration has lost the URL's prefix or the code host since. */
static struct toolbox_tool describe_added(const struct agent *agent, const cJSON *added)
{
    static const struct agent_tool policies[] = {
        {.retry = RETRY_POLICY_OF_CODE, .repeat = REPEAT_NEVER},
        {.needs_approval = true, .retry = RETRY_POLICY_OF_CODE, .repeat = REPEAT_NEVER},
        {.needs_approval = true,
         .needs_operator = true,
         .retry = RETRY_POLICY_OF_CODE,
         .repeat = REPEAT_NEVER},
    };
    const cJSON *approval = json_get(added, "needsApproval");
    struct error error;
    if (!added || agent->upstream || !processor_check_runner(&agent->runners, added, &error))
        return (struct toolbox_tool){0};
    return (struct toolbox_tool){
        added->string, &policies[cJSON_IsString(approval) ? 2 : cJSON_IsTrue(approval)],
        json_get(added, "code") ? agent->runners.code_host : agent->runners.added_url,
        .listing = added, .is_added = true};
}

static struct toolbox_tool describe(const struct state *state, const struct agent *agent,
                                    const char *name)
{
    const struct agent_tool *own = agent_find_tool(agent, name);
    if (own)
        return describe_own(own);
    LIST_EACH (const struct agent_server, server, &agent->servers) {
        JSON_EACH (listing, toolbox_catalog(state, agent, server)) {
            if (text_equal(json_get_string(listing, "name"), name))
                return describe_listed(server, listing);
        }
    }
    return describe_added(agent, json_get(state_added_tools(state), name));
}

/* Whoever asks for an approval or opens a resource expects an effect, whatever the method. */
static bool may_act(const struct toolbox_tool *tool)
{
    return tool->policy->needs_approval || tool->policy->resource ||
           !(tool->policy->only_reads || json_get_boolean(tool->listing, "readOnly", false));
}

/* Returns whether the thread may use the tool, and gives it the nearest guard. */
static bool admit(struct toolbox_tool *tool, const struct state *state, const struct agent *agent)
{
    if (!tool->policy || (state->only_reads && may_act(tool)))
        return false;
    if (tool->policy->guard.tool)
        tool->guard = &tool->policy->guard;
    else if (!tool->guard && agent->guards_tools)
        tool->guard = &agent->guard;
    return true;
}

bool toolbox_find(struct toolbox_tool *found, const struct state *state, const struct agent *agent,
                  const char *name)
{
    if (!agent)
        return false;
    const struct agent_tool *program = agent->program_tool;
    if (program && text_equal(program->name, name)) {
        /* It can act only through its calls, which are guarded. */
        *found = (struct toolbox_tool){program->name, program, agent->runners.code_host,
                                       .is_program = true};
        return true;
    }
    *found = describe(state, agent, name);
    return admit(found, state, agent);
}

struct collection {
    const struct state *state;
    const struct agent *agent;
    struct list *tools;
    struct table names;
};

static void add(struct collection *collection, struct toolbox_tool tool)
{
    if (!tool.name || !table_add(&collection->names, tool.name) ||
        !admit(&tool, collection->state, collection->agent))
        return;
    struct toolbox_tool *added = memory_allocate(sizeof *added);
    *added = tool;
    list_append(collection->tools, added);
}

void toolbox_list(const struct state *state, const struct agent *agent, struct list *tools)
{
    struct collection collection = {state, agent, .tools = tools};
    if (agent->program_tool)
        table_add(&collection.names, agent->program_tool->name);
    LIST_EACH (const struct agent_tool, own, &agent->tools)
        add(&collection, describe_own(own));
    LIST_EACH (const struct agent_server, server, &agent->servers) {
        JSON_EACH (listing, toolbox_catalog(state, agent, server))
            add(&collection, describe_listed(server, listing));
    }
    JSON_EACH (added, state_added_tools(state))
        add(&collection, describe_added(agent, added));
    table_free(&collection.names);
}

const char *toolbox_description(const struct toolbox_tool *tool)
{
    const char *text =
        tool->listing ? json_get_string(tool->listing, "description") : tool->policy->description;
    return text ? text : "";
}

const cJSON *toolbox_parameters(const struct toolbox_tool *tool)
{
    return tool->listing ? json_get(tool->listing, "parameters") : tool->policy->parameters;
}

bool toolbox_find_for_call(struct toolbox_tool *found, const struct state *state,
                           const struct agent *agent, const char *call_id)
{
    const struct tool_call *call = transcript_find_call(&state->transcript, call_id);
    return call && toolbox_find(found, state, agent, call->name);
}

bool toolbox_may_repeat(const struct toolbox_tool *tool, const char *arguments)
{
    const struct agent_tool *policy = tool->policy;
    if (policy->repeat == REPEAT_IF_MARKED)
        return json_get_boolean(tool->listing, "repeatable", false);
    if (policy->repeat != REPEAT_IF_READING)
        return policy->repeat == REPEAT_ALWAYS;
    struct error error;
    cJSON *parsed = json_parse_text(arguments, &error);
    const char *operation = json_get_string(parsed, "operation");
    bool reads = operation && json_get(policy->reading_operations, operation);
    json_free(parsed);
    return reads;
}

bool toolbox_check_arguments(const struct toolbox_tool *tool, const cJSON *arguments,
                             struct error *error)
{
    if (!tool->listing)
        return schema_check(tool->policy->schema, arguments, error);
    const cJSON *parameters = json_get(tool->listing, "parameters");
    struct schema *schema = parameters ? schema_compile(parameters, error) : NULL;
    bool fits = !schema || schema_check(schema, arguments, error);
    schema_free(schema);
    return fits;
}

const char *toolbox_write_added_call(struct buffer *body, const struct toolbox_tool *tool,
                                     const char *arguments)
{
    const cJSON *code = json_get(tool->listing, "code");
    if (!code) {
        buffer_append_string(body, arguments);
        return json_get_string(tool->listing, "url");
    }
    buffer_format(body, "{\"input\":%s", arguments);
    json_write_member(body, "code", code);
    json_write_member(body, "grants", json_get(tool->listing, "grants"));
    buffer_append_byte(body, '}');
    return "call";
}
