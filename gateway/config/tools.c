#include "gateway/config/tools.h"

#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "effect/tool/fixed_tool.h"
#include "effect/tool/http_tool.h"
#include "gateway/config/openapi.h"
#include "gateway/config/policy.h"

#define HTTP(field) offsetof(struct http_tool_settings, field)

static const struct setting http_keys[] = {
    {"url", config_read_text, HTTP(url), true},
    {"method", config_read_text, HTTP(method), false},
    {"headers", config_read_headers, HTTP(headers), false},
    {"timeout", config_read_period, HTTP(timeout_ms), false},
    {0},
};

static bool read_http(const struct config_node *node, const struct setting *keys,
                      struct tool **tool, struct error *error)
{
    struct http_tool_settings settings = {0};
    bool valid = setting_apply(node, keys, &settings, error) &&
                 ((*tool = http_tool_create(&settings, error)) || config_node_blame(node, error));
    json_free((cJSON *)settings.headers);
    return valid;
}

static bool create_http(const struct config_node *node, void *target, struct error *error)
{
    struct agent_tool *tool = target;
    const struct config_node *method = config_node_member(node, "method");
    bool reads = method && method->text && strcasecmp(method->text, "GET") == 0;
    tool->repeat = reads ? REPEAT_ALWAYS : REPEAT_NEVER;
    return read_http(node, http_keys, &tool->tool, error);
}

static const struct setting webhook_keys[] = {
    {"url", config_read_text, HTTP(url), true},
    {"headers", config_read_headers, HTTP(headers), false},
    {0},
};

static bool create_webhook(const struct config_node *node, void *field, struct error *error)
{
    return read_http(node, webhook_keys, field, error);
}

bool config_read_webhook(const struct config_node *node, void *field, struct error *error)
{
    static const struct setting no_keys[] = {{0}};
    static const struct setting_kind kind = {"webhook", webhook_keys, create_webhook};
    return setting_read_kind(node, no_keys, &kind, field, error);
}

static const struct setting fixed_keys[] = {
    {"result", config_read_json_text, 0, true},
    {0},
};

static bool create_fixed(const struct config_node *node, void *target, struct error *error)
{
    struct agent_tool *tool = target;
    char *result = NULL;
    if (!setting_apply(node, fixed_keys, &result, error))
        return false;
    tool->tool = fixed_tool_create(result);
    free(result);
    return true;
}

static const struct setting agent_keys[] = {
    {"agent", config_read_filled, offsetof(struct agent_tool, agent), true},
    {0},
};

static bool create_agent(const struct config_node *node, void *target, struct error *error)
{
    static const char parameters[] =
        "{\"type\":\"object\",\"required\":[\"message\"],\"properties\":{\"message\":{\"type\":"
        "\"string\",\"description\":\"The whole request. The agent sees nothing else.\"}}}";
    struct agent_tool *tool = target;
    for (const char *const *key = (const char *[]){"retry", "resource", NULL}; *key; key++) {
        if (config_node_member(node, *key))
            return config_node_fail(config_node_member(node, *key), error,
                                    "cannot go with \"agent\": that agent has its own");
    }
    if (!config_node_member(node, "parameters")) {
        json_free(tool->parameters);
        tool->parameters = json_parse_text(parameters, error);
    }
    return setting_apply(node, agent_keys, tool, error);
}

/* A tool is of the kind whose name is among its keys. */
static const struct setting_kind kinds[] = {
    {"url", http_keys, create_http},
    {"result", fixed_keys, create_fixed},
    {"openapi", config_openapi_keys, config_create_openapi},
    {"agent", agent_keys, create_agent},
    {0},
};

#define TOOL(field) offsetof(struct agent_tool, field)

static const struct setting shared_keys[] = {
    {"description", config_read_string, TOOL(description), false},
    {"parameters", config_read_object, TOOL(parameters), false},
    CONFIG_POLICY_KEYS,
    {"resource", config_read_filled, TOOL(resource), false},
    {0},
};

/* Returns NULL unless exactly one kind fits. */
static const struct setting_kind *find_kind(const struct config_node *node)
{
    const struct setting_kind *found = NULL;
    for (const struct setting_kind *kind = kinds; kind->name; kind++) {
        if (!config_node_member(node, kind->name))
            continue;
        if (found)
            return NULL;
        found = kind;
    }
    return found;
}

static bool read_tool(const struct config_node *node, void *tools, struct error *error)
{
    struct agent_tool *tool = memory_allocate(sizeof *tool);
    list_append(tools, tool);
    config_tool_initialize(tool);
    if (!config_read_name(node, &tool->name, error))
        return false;
    const struct setting_kind *kind = find_kind(node);
    if (!kind)
        return setting_fail_kind(node, NULL, shared_keys, kinds, "needs exactly one of", error);
    if (!setting_read_kind(node, shared_keys, kind, tool, error))
        return false;
    const struct config_node *retry = config_node_member(node, "retry");
    if (retry && !config_check_permits_repeats(retry, error))
        return false;
    if (retry)
        tool->repeat = REPEAT_ALWAYS;
    if (tool->schema || (tool->schema = schema_compile(tool->parameters, error)))
        return true;
    error_prefix(error, "parameters: ");
    return config_node_blame(node, error);
}

bool config_read_tools(const struct config_node *node, void *field, struct error *error)
{
    return setting_each(node, CONFIG_MAPPING, read_tool, field, error);
}

void config_free_tools(struct list *tools)
{
    LIST_EACH (struct agent_tool, tool, tools) {
        config_tool_release(tool);
        free(tool);
    }
    list_free(tools);
}
