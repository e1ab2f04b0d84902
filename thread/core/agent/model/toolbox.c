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

static const struct agent_hook *first_guard(const struct agent_hook *own,
                                            const struct agent_hook *wider)
{
    return own->tool ? own : wider;
}

static void describe_listed(struct toolbox_tool *found, const struct agent_server *server,
                            const cJSON *listing)
{
    found->policy = &server->defaults;
    LIST_EACH (const struct agent_tool, override, &server->overrides) {
        if (text_equal(override->name, json_get_string(listing, "remoteName")))
            found->policy = override;
    }
    found->tool = server->defaults.tool;
    found->guard = first_guard(&server->defaults.guard, found->guard);
    found->listing = listing;
}

static void search_servers(struct toolbox_tool *found, const struct state *state,
                           const struct agent *agent, const char *name)
{
    LIST_EACH (const struct agent_server, server, &agent->servers) {
        JSON_EACH (listing, toolbox_catalog(state, agent, server)) {
            if (text_equal(json_get_string(listing, "name"), name)) {
                describe_listed(found, server, listing);
                return;
            }
        }
    }
}

bool toolbox_find(struct toolbox_tool *found, const struct state *state, const struct agent *agent,
                  const char *name)
{
    if (!agent)
        return false;
    *found = (struct toolbox_tool){agent_find_tool(agent, name),
                                   .guard = agent->guards_tools ? &agent->guard : NULL};
    if (found->policy)
        found->tool = found->policy->tool;
    else
        search_servers(found, state, agent, name);
    if (!found->policy)
        return false;
    found->guard = first_guard(&found->policy->guard, found->guard);
    return true;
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
