#include "gateway/config/models.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/agent/agent.h"
#include "effect/model/anthropic/anthropic.h"
#include "effect/model/openai/openai_chat.h"
#include "effect/model/openai/openai_responses.h"
#include "effect/model/script.h"
#include "gateway/config/values.h"

#define HTTP(field) offsetof(struct http_model_settings, field)

// clang-format off
#define HTTP_KEYS \
    {"url", config_read_text, HTTP(url), true}, \
    {"name", config_read_text, HTTP(name), true}, \
    {"key", config_read_text, HTTP(key), false}, \
    {"headers", config_read_headers, HTTP(headers), false}, \
    {"options", config_read_object, HTTP(options), false}, \
    {"idleTimeout", config_read_period, HTTP(idle_timeout_ms), false}
// clang-format on

static const struct setting http_keys[] = {HTTP_KEYS, {0}};

static const struct setting openai_chat_keys[] = {
    HTTP_KEYS,
    {"sendReasoning", config_read_boolean, HTTP(send_reasoning), false},
    {0},
};

static bool create_http(const struct model_api *api, const struct setting *keys,
                        const struct config_node *node, struct agent_model *model,
                        struct error *error)
{
    struct http_model_settings settings = {0};
    bool valid = setting_apply(node, keys, &settings, error) &&
                 ((model->client = http_model_create(api, &settings, error)) ||
                  config_node_blame(node, error));
    model->name = memory_copy_string(settings.name);
    json_free((cJSON *)settings.headers);
    json_free((cJSON *)settings.options);
    return valid;
}

static bool create_openai_chat(const struct config_node *node, void *model, struct error *error)
{
    return create_http(&openai_chat_api, openai_chat_keys, node, model, error);
}

static bool create_openai_responses(const struct config_node *node, void *model,
                                    struct error *error)
{
    return create_http(&openai_responses_api, http_keys, node, model, error);
}

static bool create_anthropic(const struct config_node *node, void *model, struct error *error)
{
    return create_http(&anthropic_api, http_keys, node, model, error);
}

#define RULE(field) offsetof(struct script_rule_settings, field)

static bool read_condition(const struct config_node *node, void *rule, struct error *error)
{
    static const struct setting keys[] = {
        {"message", config_read_text, RULE(message), false},
        {"tool", config_read_text, RULE(tool), false},
        {"result", config_read_text, RULE(result), false},
        {0},
    };
    return setting_read(node, keys, rule, error) &&
           (node->children.count || config_node_fail(node, error, "needs message, tool or result"));
}

static bool read_call(const struct config_node *node, void *calls, struct error *error)
{
    static const struct setting keys[] = {
        {"name", config_read_text, offsetof(struct script_tool_call, name), true},
        {"arguments", config_read_json_text, offsetof(struct script_tool_call, arguments), false},
        {0},
    };
    struct script_tool_call *call = memory_allocate(sizeof *call);
    list_append(calls, call);
    return setting_read(node, keys, call, error);
}

static bool read_calls(const struct config_node *node, void *calls, struct error *error)
{
    return setting_each(node, CONFIG_SEQUENCE, read_call, calls, error);
}

static bool read_rule(const struct config_node *node, void *model, struct error *error)
{
    static const struct setting keys[] = {
        {"when", read_condition, 0, false},
        {"reasoning", config_read_text, RULE(reasoning), false},
        {"text", config_read_text, RULE(text), false},
        {"toolCalls", read_calls, RULE(calls), false},
        {0},
    };
    struct script_rule_settings rule = {0};
    bool valid = setting_read(node, keys, &rule, error) &&
                 (script_add_rule(model, &rule, error) || config_node_blame(node, error));
    LIST_EACH (struct script_tool_call, call, &rule.calls) {
        free(call->arguments);
        free(call);
    }
    list_free(&rule.calls);
    return valid;
}

struct script_draft {
    int64_t pace_ms;
    struct model *model;
};

static bool read_rules(const struct config_node *node, void *target, struct error *error)
{
    struct script_draft *draft = target;
    draft->model = script_create(draft->pace_ms);
    return setting_each(node, CONFIG_SEQUENCE, read_rule, draft->model, error) &&
           (node->children.count || config_node_fail(node, error, "needs at least one rule"));
}

static const struct setting script_keys[] = {
    {"pace", config_read_duration, offsetof(struct script_draft, pace_ms), false},
    {"rules", read_rules, 0, true}, /* last, since it makes the model */
    {0},
};

static bool create_script(const struct config_node *node, void *target, struct error *error)
{
    struct agent_model *model = target;
    struct script_draft draft = {.pace_ms = SCRIPT_PACE_MS_DEFAULT};
    bool valid = setting_apply(node, script_keys, &draft, error);
    model->client = draft.model;
    return valid;
}

static const struct setting_kind apis[] = {
    {"openai-chat", openai_chat_keys, create_openai_chat},
    {"openai-responses", http_keys, create_openai_responses},
    {"anthropic", http_keys, create_anthropic},
    {"script", script_keys, create_script},
    {0},
};

static bool read_fallback(const struct config_node *node, void *field, struct error *error)
{
    struct agent_model **fallback = field;
    *fallback = memory_allocate(sizeof **fallback);
    return config_read_model(node, *fallback, error);
}

static const struct setting shared_keys[] = {
    {"api", config_read_string, offsetof(struct agent_model, api), true},
    {"retry", config_read_retry, offsetof(struct agent_model, retry), false},
    {"fallback", read_fallback, offsetof(struct agent_model, fallback), false},
    {0},
};

bool config_read_model(const struct config_node *node, void *field, struct error *error)
{
    struct agent_model *model = field;
    model->retry = RETRY_POLICY_DEFAULT;
    const struct config_node *name = config_node_member(node, "api");
    for (const struct setting_kind *api = apis; name && api->name; api++)
        if (text_equal(name->text, api->name))
            return setting_read_kind(node, shared_keys, api, field, error);
    return setting_fail_kind(node, name, shared_keys, apis,
                             name ? "must be one of" : "needs the key \"api\", with one of", error);
}

void config_free_model(struct agent_model *model)
{
    free(model->api);
    free(model->name);
    model_free(model->client);
    if (model->fallback)
        config_free_model(model->fallback);
    free(model->fallback);
}
