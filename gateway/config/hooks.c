#include "gateway/config/hooks.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/agent/agent.h"
#include "effect/tool/http_tool.h"
#include "gateway/config/values.h"

struct draft {
    struct http_tool_settings http;
    struct retry_policy retry;
};

#define DRAFT(field) offsetof(struct draft, field)

static const struct setting hook_keys[] = {
    {"url", config_read_text, DRAFT(http.url), true},
    {"method", config_read_text, DRAFT(http.method), false},
    {"headers", config_read_headers, DRAFT(http.headers), false},
    {"timeout", config_read_period, DRAFT(http.timeout_ms), false},
    {"retry", config_read_retry, DRAFT(retry), false},
    {0},
};

static bool create_hook(const struct config_node *node, void *field, struct error *error)
{
    struct agent_hook *hook = field;
    struct draft draft = {{.url = node->text}, RETRY_POLICY_DEFAULT};
    bool is_short = node->kind == CONFIG_SCALAR;
    bool valid = is_short || setting_apply(node, hook_keys, &draft, error);
    draft.http.may_repeat = draft.retry.attempts_max > 1;
    if (valid && !(hook->tool = http_tool_create(&draft.http, error)))
        valid = is_short ? config_node_fail(node, error, "%s", error->message)
                         : config_node_blame(node, error);
    hook->retry = draft.retry;
    json_free((cJSON *)draft.http.headers);
    return valid;
}

static bool read_hook(const struct config_node *node, const struct setting *more_keys,
                      setting_reader *create, void *target, struct error *error)
{
    if (node->kind == CONFIG_SCALAR)
        return create(node, target, error);
    return setting_read_kind(node, more_keys, &(struct setting_kind){"hook", hook_keys, create},
                             target, error);
}

bool config_read_hook(const struct config_node *node, void *field, struct error *error)
{
    return read_hook(node, (const struct setting[]){{0}}, create_hook, field, error);
}

static bool read_check(const struct config_node *node, void *target, struct error *error)
{
    struct agent *agent = target;
    if (text_equal(node->text, "tools"))
        agent->guards_tools = true;
    else if (text_equal(node->text, "answer"))
        agent->guards_answer = true;
    else
        return config_node_fail(node, error, "must be tools or answer");
    return true;
}

static bool read_checks(const struct config_node *node, void *target, struct error *error)
{
    struct agent *agent = target;
    agent->guards_tools = agent->guards_answer = false;
    if (node->kind == CONFIG_SCALAR)
        return read_check(node, agent, error);
    return setting_each(node, CONFIG_SEQUENCE, read_check, agent, error) &&
           (node->children.count || config_node_fail(node, error, "needs tools, answer or both"));
}

static bool create_guard(const struct config_node *node, void *target, struct error *error)
{
    struct agent *agent = target;
    return create_hook(node, &agent->guard, error);
}

bool config_read_guard(const struct config_node *node, void *field, struct error *error)
{
    static const struct setting keys[] = {{"checks", read_checks, 0, false}, {0}};
    struct agent *agent = field;
    agent->guards_tools = agent->guards_answer = true;
    return read_hook(node, keys, create_guard, agent, error);
}

static bool read_resource(const struct config_node *node, void *resources, struct error *error)
{
    static const struct setting keys[] = {
        {"open", config_read_hook, offsetof(struct agent_resource, open), true},
        {"close", config_read_hook, offsetof(struct agent_resource, close), true},
        {0},
    };
    struct agent_resource *resource = memory_allocate(sizeof *resource);
    list_append(resources, resource);
    return config_read_name(node, &resource->name, error) &&
           setting_read(node, keys, resource, error);
}

bool config_read_resources(const struct config_node *node, void *field, struct error *error)
{
    return setting_each(node, CONFIG_MAPPING, read_resource, field, error);
}

void config_free_resources(struct list *resources)
{
    LIST_EACH (struct agent_resource, resource, resources) {
        free(resource->name);
        tool_free(resource->open.tool);
        tool_free(resource->close.tool);
        free(resource);
    }
    list_free(resources);
}
