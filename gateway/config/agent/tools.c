#include "gateway/config/agent/tools.h"

#include <assert.h>
#include <stdlib.h>
#include <strings.h>

#include "base/json/json_build.h"
#include "base/memory.h"
#include "base/text.h"
#include "effect/tool/fixed_tool.h"
#include "effect/tool/http_tool.h"
#include "gateway/config/agent/forward.h"
#include "gateway/config/agent/hooks.h"
#include "gateway/config/agent/openapi.h"
#include "gateway/config/parse/values.h"

#define HTTP(field) offsetof(struct http_tool_settings, field)
#define TOOL(field) offsetof(struct agent_tool, field)

static const struct setting http_keys[] = {
    {"url", &config_url, HTTP(url), .required = true,
     .help = "Makes it an HTTP tool. `{name}` in the path or query stands for that argument, "
             "percent-encoded."},
    {"method", &config_method, HTTP(method), .preset = "POST",
     .help = "`GET` and `DELETE` take the arguments in the query; `POST`, `PUT` and `PATCH` as a "
             "JSON body."},
    {"headers", &config_headers, HTTP(headers), .help = "More request headers."},
    CONFIG_FORWARD_ROW(HTTP(forwarding)),
    {"timeout", &config_period, HTTP(timeout_ms), SETTING_BUILT_IN(HTTP_TOOL_TIMEOUT_MS_DEFAULT),
     .help = "The limit for one attempt."},
    {0},
};

static bool read_http(const struct config_node *node, const struct setting *keys,
                      struct tool **tool, struct error *error)
{
    struct http_tool_settings settings = {0};
    bool valid = setting_read_own(node, keys, &settings, error) &&
                 ((*tool = http_tool_create(&settings, error)) || config_node_blame(node, error));
    json_free((cJSON *)settings.headers);
    forwarding_free(&settings.forwarding);
    return valid;
}

static bool create_http(const struct config_node *node, void *target, struct error *error)
{
    struct agent_tool *tool = target;
    const struct config_node *method = config_node_member(node, "method");
    bool reads = method && method->text && strcasecmp(method->text, "GET") == 0;
    tool->only_reads = reads;
    tool->repeat = reads ? REPEAT_ALWAYS : REPEAT_NEVER;
    return read_http(node, http_keys, &tool->tool, error);
}

static const struct setting webhook_keys[] = {
    {"url", &config_url, HTTP(url), .required = true, .help = "Gets a `POST` for each."},
    {"headers", &config_headers, HTTP(headers), .help = "More request headers."},
    {0},
};

static bool read_webhook(const struct config_node *node, void *field, struct error *error)
{
    return setting_check_keys(node, webhook_keys, error) &&
           read_http(node, webhook_keys, field, error);
}

const struct setting_type config_webhook = {.keys = webhook_keys, .read = read_webhook};

static const struct setting fixed_keys[] = {
    {"result", &config_json_text, .required = true,
     .help = "Makes it a fixed result. A string is used as it is, anything else as compact JSON."},
    {0},
};

static bool create_fixed(const struct config_node *node, void *target, struct error *error)
{
    struct agent_tool *tool = target;
    char *result = NULL;
    if (!setting_read_own(node, fixed_keys, &result, error))
        return false;
    tool->tool = fixed_tool_create(result);
    tool->only_reads = true;
    free(result);
    return true;
}

static const struct setting agent_keys[] = {
    {"agent", &config_filled, TOOL(agent), .required = true,
     .help = "Makes it [an agent](composition.md#an-agent-as-a-tool) that answers the call. It "
             "takes no `retry` or `resource`."},
    {0},
};

static bool create_agent(const struct config_node *node, void *target, struct error *error)
{
    struct agent_tool *tool = target;
    for (const char *const *key = (const char *[]){"retry", "resource", NULL}; *key; key++) {
        if (config_node_member(node, *key))
            return config_node_fail(config_node_member(node, *key), error,
                                    "cannot go with \"agent\": that agent has its own");
    }
    if (!config_node_member(node, "parameters")) {
        json_free(tool->parameters);
        tool->parameters =
            json_build("{type: object, required: [message], properties: {message: {type: string, "
                       "description: %s}}}",
                       "The whole request. The agent sees nothing else.");
    }
    return setting_read_own(node, agent_keys, tool, error);
}

static const struct setting_kind kinds[] = {
    {"url", http_keys, .create = create_http},
    {"result", fixed_keys, .create = create_fixed},
    {"openapi", config_openapi_keys, config_create_openapi,
     .schema = "{'not':{'required':['parameters']}}"},
    {"agent", agent_keys, create_agent,
     .schema = "{'not':{'anyOf':[{'required':['retry']},{'required':['resource']}]}}"},
    {0},
};

static bool read_approval(const struct config_node *node, void *target, struct error *error)
{
    struct agent_tool *tool = target;
    tool->needs_approval = tool->needs_operator = text_equal(node->text, "operator");
    return tool->needs_operator ||
           setting_read_value(node, &config_boolean, &tool->needs_approval, error) ||
           config_node_fail(node, error, "must be true or false, or operator");
}

static bool read_approval_timeout(const struct config_node *node, void *target, struct error *error)
{
    struct agent_tool *tool = target;
    if (!tool->needs_approval)
        return config_node_fail(node, error, "needs \"needsApproval\" to be true or operator");
    return setting_read_value(node, &config_period, &tool->approval_timeout_ms, error);
}

static const struct setting_type approval = {
    .read = read_approval,
    .scalar = "{'anyOf':[{'type':'boolean'},{'enum':['true','false','operator']}]}"};

const struct setting config_policy_keys[] = {
    {"needsApproval", &approval, .preset = "false",
     .help =
         "The run ends with an interrupt, and the tool runs only once it is approved. With `true` "
         "the thread's owner or an operator may approve; with `operator` only an operator may."},
    {"approvalTimeout", SETTING_TYPE(.base = &config_period, .read = read_approval_timeout),
     .absent = "wait for ever",
     .help = "With `needsApproval`: an approval that stays open this long counts as denied."},
    {"guard", &config_hook, TOOL(guard), .absent = "the agent's",
     .help =
         "A [hook](configuration.md#hooks) that is [asked](agents.md#guards) before each call."},
    {0},
};

static const struct setting shared_keys[] = {
    {"description", &config_string, TOOL(description), .preset = "",
     .help = "What the model reads about the tool."},
    {"parameters", &config_object, TOOL(parameters), .preset = "{type: object}",
     .help = "A JSON Schema. Arguments that do not fit, or that repeat a key, go back to the model "
             "as an error. In a `pattern`, `\\w` and `\\b` know every script, and `\\d` is `0-9`."},
    {.include = config_policy_keys},
    {"retry", &config_repeats, TOOL(retry),
     .help = "Says that a call which [may have arrived](#what-an-http-tool-receives) is safe to "
             "repeat, and sets the [policy](#retries). `{}` takes the defaults."},
    {"resource", &config_filled, TOOL(resource),
     .help = "The name of the [resource](agents.md#resources) that it needs."},
    {0},
};

static bool read_tool(const struct config_node *node, void *tools, struct error *error)
{
    struct agent_tool *tool = memory_allocate(sizeof *tool);
    list_append(tools, tool);
    tool->name = memory_copy_string(node->key);
    if (!setting_read_kind(node, config_tools.values, tool, error))
        return false;
    if (config_node_member(node, "retry"))
        tool->repeat = REPEAT_ALWAYS;
    if (tool->schema || (tool->schema = schema_compile(tool->parameters, error)))
        return true;
    error_prefix(error, "parameters: ");
    return config_node_blame(node, error);
}

static const struct setting_type any_tool = {
    .name = "tool",
    .keys = shared_keys,
    .kinds = kinds,
    .read = read_tool,
    .schema = "{'dependencies':{'approvalTimeout':['needsApproval']}}",
};

const struct setting_type config_tools = {.values = &any_tool, .has_names = true};

void config_tool_initialize(struct agent_tool *tool, const char *name)
{
    tool->name = memory_copy_string(name);
    setting_preset(shared_keys, tool);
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

struct agent_tool *config_tool_create(const char *name, const char *description, cJSON *parameters,
                                      struct tool *tool)
{
    struct error error;
    struct agent_tool *created = memory_allocate(sizeof *created);
    *created = (struct agent_tool){
        .name = memory_copy_string(name),
        .description = memory_copy_string(description),
        .parameters = parameters,
        .schema = schema_compile(parameters, &error),
        .only_reads = true,
        .tool = tool,
    };
    setting_preset(config_retry.keys, &created->retry);
    assert(created->schema);
    return created;
}

bool config_tool_add(const struct config_node *node, struct list *tools, const char *name,
                     const char *description, cJSON *parameters, struct tool *tool,
                     struct error *error)
{
    bool is_taken = false;
    LIST_EACH (const struct agent_tool, other, tools)
        is_taken |= text_equal(other->name, name);
    list_append(tools, config_tool_create(name, description, parameters, tool));
    return !is_taken ||
           config_node_fail(node, error, "brings a tool named %s, and \"tools\" has one too", name);
}

void config_free_tool(struct agent_tool *tool)
{
    if (tool)
        config_tool_release(tool);
    free(tool);
}

void config_free_tools(struct list *tools)
{
    LIST_EACH (struct agent_tool, tool, tools)
        config_free_tool(tool);
    list_free(tools);
}
