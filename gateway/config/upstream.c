#include "gateway/config/upstream.h"

#include "core/agent/agent.h"
#include "effect/upstream/upstream.h"
#include "gateway/config/values.h"

#define UPSTREAM(field) offsetof(struct upstream_settings, field)

static const struct setting request_keys[] = {
    {"url", config_read_text, UPSTREAM(url), true},
    {"headers", config_read_headers, UPSTREAM(headers), false},
    {"idleTimeout", config_read_period, UPSTREAM(idle_timeout_ms), false},
    {0},
};

static bool create_upstream(const struct config_node *node, void *target, struct error *error)
{
    struct agent *agent = target;
    struct upstream_settings settings = {0};
    bool valid =
        setting_apply(node, request_keys, &settings, error) &&
        ((agent->upstream = upstream_create(&settings, error)) || config_node_blame(node, error));
    json_free((cJSON *)settings.headers);
    return valid;
}

static bool read_retry(const struct config_node *node, void *target, struct error *error)
{
    struct agent *agent = target;
    agent->upstream_repeats = true;
    return config_check_permits_repeats(node, error) &&
           config_read_retry(node, &agent->model.retry, error);
}

bool config_read_upstream(const struct config_node *node, void *field, struct error *error)
{
    static const struct setting agent_keys[] = {
        {"retry", read_retry, 0, false},
        {0},
    };
    static const struct setting_kind kind = {"upstream", request_keys, create_upstream};
    if (node->kind == CONFIG_SCALAR)
        return config_node_fail(node, error, "must be a mapping, as in {url: \"http://...\"}");
    return setting_read_kind(node, agent_keys, &kind, field, error);
}
