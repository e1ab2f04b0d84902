#include "gateway/config/policy.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "effect/tool/tool.h"

bool config_read_approval(const struct config_node *node, void *target, struct error *error)
{
    struct agent_tool *tool = target;
    tool->needs_approval = tool->needs_operator = text_equal(node->text, "operator");
    return tool->needs_operator || config_read_boolean(node, &tool->needs_approval, error) ||
           config_node_fail(node, error, "must be true or false, or operator");
}

bool config_read_approval_timeout(const struct config_node *node, void *target, struct error *error)
{
    struct agent_tool *tool = target;
    if (!tool->needs_approval)
        return config_node_fail(node, error, "needs \"needsApproval\" to be true or operator");
    return config_read_period(node, &tool->approval_timeout_ms, error);
}

void config_tool_initialize(struct agent_tool *tool)
{
    tool->description = memory_copy_string("");
    tool->parameters = cJSON_CreateObject();
    json_set_string(tool->parameters, "type", "object");
    tool->retry = RETRY_POLICY_DEFAULT;
}

void config_tool_release(struct agent_tool *tool)
{
    free(tool->name);
    free(tool->description);
    json_free(tool->parameters);
    schema_free(tool->schema);
    json_free(tool->reading_operations);
    tool_free(tool->guard.tool);
    free(tool->resource);
    free(tool->agent);
    tool_free(tool->tool);
}

bool config_tool_add(const struct config_node *node, struct list *tools, const char *name,
                     const char *description, cJSON *parameters, struct tool *tool,
                     struct error *error)
{
    bool is_taken = false;
    LIST_EACH (const struct agent_tool, other, tools)
        is_taken |= text_equal(other->name, name);
    struct agent_tool *added = memory_allocate(sizeof *added);
    *added = (struct agent_tool){
        .name = memory_copy_string(name),
        .description = memory_copy_string(description),
        .parameters = parameters,
        .schema = schema_compile(parameters, error),
        .retry = RETRY_POLICY_DEFAULT,
        .tool = tool,
    };
    assert(added->schema);
    list_append(tools, added);
    return !is_taken ||
           config_node_fail(node, error, "brings a tool named %s, and \"tools\" has one too", name);
}
