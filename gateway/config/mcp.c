#include "gateway/config/mcp.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "effect/tool/mcp/mcp.h"
#include "gateway/config/policy.h"
#include "gateway/config/tools.h"

/* It starts with the server's policy, as CONFIG_POLICY_KEYS needs. */
struct draft {
    struct agent_server server;
    struct mcp_settings settings;
};

static bool read_command(const struct config_node *node, void *field, struct error *error)
{
    if (node->kind != CONFIG_SEQUENCE || !node->children.count)
        return config_node_fail(node, error,
                                "must be a list of the program and its arguments, as in "
                                "[node, server.js]");
    return config_read_strings(node, field, error);
}

static bool read_environment(const struct config_node *node, void *field, struct error *error)
{
    if (!config_read_headers(node, field, error))
        return false;
    /* A bad name is often a whole assignment, secret included, so it is not quoted. */
    LIST_EACH (const struct config_node, variable, &node->children)
        if (!variable->key[0] || strchr(variable->key, '='))
            return config_node_fail(node, error, "a name is empty or holds =");
    return true;
}

static bool read_prefix(const struct config_node *node, void *field, struct error *error)
{
    if (!config_read_string(node, field, error))
        return false;
    bool valid = strlen(node->text) <= MCP_PREFIX_BYTES_MAX;
    for (const char *cursor = node->text; *cursor; cursor++)
        valid &= isalnum((unsigned char)*cursor) || *cursor == '_' || *cursor == '-';
    return valid || config_node_fail(node, error, "must be at most %d letters, digits, _ and -",
                                     MCP_PREFIX_BYTES_MAX);
}

static bool read_idempotent(const struct config_node *node, void *target, struct error *error)
{
    struct agent_tool *tool = target;
    bool is_idempotent = false;
    if (!config_read_boolean(node, &is_idempotent, error))
        return false;
    tool->repeat = is_idempotent ? REPEAT_ALWAYS : REPEAT_NEVER;
    return true;
}

static bool read_override(const struct config_node *node, void *target, struct error *error)
{
    static const struct setting keys[] = {
        CONFIG_POLICY_KEYS,
        {"idempotent", read_idempotent, 0, false},
        {0},
    };
    struct agent_server *server = target;
    struct agent_tool *tool = memory_allocate(sizeof *tool);
    list_append(&server->overrides, tool);
    config_tool_initialize(tool);
    tool->name = memory_copy_string(node->key);
    tool->needs_approval = server->defaults.needs_approval;
    tool->needs_operator = server->defaults.needs_operator;
    tool->approval_timeout_ms = server->defaults.approval_timeout_ms;
    tool->retry = server->defaults.retry;
    tool->repeat = server->defaults.repeat;
    return setting_read(node, keys, tool, error);
}

static bool read_overrides(const struct config_node *node, void *server, struct error *error)
{
    return setting_each(node, CONFIG_MAPPING, read_override, server, error);
}

#define SETTING(field) offsetof(struct draft, settings.field)

static const struct setting shared_keys[] = {
    {"timeout", config_read_period, SETTING(timeout_ms), false},
    {"include", config_read_strings, SETTING(include), false},
    {"exclude", config_read_strings, SETTING(exclude), false},
    {"prefix", read_prefix, SETTING(prefix), false},
    CONFIG_POLICY_KEYS,
    {"idempotent", read_idempotent, 0, false},
    {"tools", read_overrides, 0, false}, /* last, since they start from the server's policy */
    {0},
};

static const struct setting http_keys[] = {
    {"url", config_read_string, SETTING(url), true},
    {"headers", config_read_headers, SETTING(headers), false},
    {0},
};

static const struct setting stdio_keys[] = {
    {"command", read_command, SETTING(command), true},
    {"env", read_environment, SETTING(environment), false},
    {"cwd", config_read_filled, SETTING(directory), false},
    {0},
};

static bool create_server(const struct config_node *node, void *target, struct error *error)
{
    struct draft *draft = target;
    struct agent_server *server = &draft->server;
    if (!setting_apply(node, config_node_member(node, "url") ? http_keys : stdio_keys, draft,
                       error))
        return false;
    if (!(server->defaults.tool = mcp_create(&draft->settings, error)))
        return config_node_blame(node, error);
    server->lister = mcp_create_lister(server->defaults.tool);
    return true;
}

static bool read_draft(const struct config_node *node, struct draft *draft, struct error *error)
{
    static const struct setting_kind kinds[] = {
        {"url", http_keys, create_server},
        {"command", stdio_keys, create_server},
        {0},
    };
    if (!config_read_name(node, &draft->server.defaults.name, error))
        return false;
    draft->settings.name = memory_copy_string(node->key);
    bool has_url = config_node_member(node, "url") != NULL;
    if (has_url == (config_node_member(node, "command") != NULL))
        return setting_fail_kind(node, NULL, shared_keys, kinds, "needs exactly one of", error);
    return setting_read_kind(node, shared_keys, &kinds[has_url ? 0 : 1], draft, error);
}

static bool read_server(const struct config_node *node, void *servers, struct error *error)
{
    struct draft draft = {.settings.timeout_ms = MCP_TIMEOUT_MS_DEFAULT};
    config_tool_initialize(&draft.server.defaults);
    draft.server.defaults.repeat = REPEAT_IF_MARKED;
    bool valid = read_draft(node, &draft, error);
    mcp_settings_free(&draft.settings);
    struct agent_server *server = memory_allocate(sizeof *server);
    *server = draft.server;
    list_append(servers, server);
    return valid;
}

bool config_read_mcp(const struct config_node *node, void *field, struct error *error)
{
    return setting_each(node, CONFIG_MAPPING, read_server, field, error);
}

void config_free_mcp(struct list *servers)
{
    LIST_EACH (struct agent_server, server, servers) {
        tool_free(server->lister);
        config_tool_release(&server->defaults);
        config_free_tools(&server->overrides);
        free(server);
    }
    list_free(servers);
}
