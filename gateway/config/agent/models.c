#include "gateway/config/agent/models.h"

#include <stdlib.h>

#include "base/memory.h"
#include "core/agent/agent.h"
#include "effect/model/anthropic/anthropic.h"
#include "effect/model/openai/openai_chat.h"
#include "effect/model/openai/openai_responses.h"
#include "effect/model/script.h"
#include "gateway/config/parse/values.h"

#define HTTP(field) offsetof(struct http_model_settings, field)

static const struct setting http_keys[] = {
    {"url", &config_url, HTTP(url), .required = true,
     .help = "The base URL, ending in the API's version. It may have a query."},
    {"name", &config_text, HTTP(name), .required = true, .help = "The model's name."},
    {"key", &config_text, HTTP(key),
     .help = "Sent as a bearer token, or to `anthropic` as `x-api-key`."},
    {"headers", &config_headers, HTTP(headers), .help = "More request headers."},
    {"options", &config_object, HTTP(options),
     .help = "Merged over the request's body, as in `{temperature: 0.2}`. `null` removes a key."},
    {"idleTimeout", &config_period, HTTP(idle_timeout_ms),
     SETTING_BUILT_IN(HTTP_MODEL_IDLE_TIMEOUT_MS_DEFAULT),
     .help = "The longest silence before an attempt fails."},
    {0},
};

static const struct setting openai_chat_keys[] = {
    {.include = http_keys},
    {"sendReasoning", &config_boolean, HTTP(send_reasoning), .preset = "false",
     .help =
         "For `openai-chat`: send `reasoning_content` back with tool calls, as DeepSeek demands."},
    {0},
};

static bool create_http(const struct model_api *api, const struct setting *keys,
                        const struct config_node *node, struct agent_model *model,
                        struct error *error)
{
    struct http_model_settings settings = {0};
    bool valid = setting_read_own(node, keys, &settings, error) &&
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

static const struct setting condition_keys[] = {
    {"message", &config_text, RULE(message),
     .help = "Matches if the last message is the user's and contains this pattern."},
    {"tool", &config_text, RULE(tool),
     .help =
         "Matches if the model has just received tool results, and one of them is from this tool."},
    {"result", &config_text, RULE(result),
     .help =
         "Matches if such a result contains this pattern. With `tool`, one result must fit both."},
    {0},
};

static const struct setting call_keys[] = {
    {"name", &config_text, offsetof(struct script_tool_call, name), .required = true,
     .help = "The tool to call."},
    {"arguments", &config_json_text, offsetof(struct script_tool_call, arguments), .preset = "{}",
     .help = "A mapping, or a string that is sent as it is."},
    {0},
};

static bool read_call(const struct config_node *node, void *calls, struct error *error)
{
    struct script_tool_call *call = memory_allocate(sizeof *call);
    list_append(calls, call);
    return setting_read(node, call_keys, call, error);
}

static const struct setting_type tool_call = {.keys = call_keys, .read = read_call};

static const struct setting rule_keys[] = {
    {"when", SETTING_TYPE(.keys = condition_keys, .if_empty = "needs message, tool or result"),
     .help = "A rule without it always matches."},
    {"reasoning", &config_text, RULE(reasoning), .help = "Streamed first."},
    {"text", &config_text, RULE(text),
     .help = "The answer. `$1` to `$9` are the pattern's groups."},
    {"toolCalls", SETTING_TYPE(.items = &tool_call), RULE(calls),
     .help = "A list of calls, streamed last."},
    {0},
};

static bool read_rule(const struct config_node *node, void *model, struct error *error)
{
    struct script_rule_settings rule = {0};
    bool valid = setting_read(node, rule_keys, &rule, error) &&
                 (script_add_rule(model, &rule, error) || config_node_blame(node, error));
    LIST_EACH (struct script_tool_call, call, &rule.calls) {
        free(call->arguments);
        free(call);
    }
    list_free(&rule.calls);
    return valid;
}

static const struct setting_type script_rule = {
    .name = "rule",
    .keys = rule_keys,
    .read = read_rule,
    .schema = "{'type':'object','anyOf':[{'required':['reasoning']},{'required':['text']},"
              "{'required':['toolCalls']}]}",
};

struct script_draft {
    int64_t pace_ms;
    struct model *model;
};

static bool read_rules(const struct config_node *node, void *target, struct error *error)
{
    struct script_draft *draft = target;
    draft->model = script_create(draft->pace_ms);
    return setting_each(node, CONFIG_SEQUENCE, &script_rule, draft->model, error);
}

static const struct setting_type rules = {
    .items = &script_rule, .if_empty = "needs at least one rule", .read = read_rules};

static const struct setting script_keys[] = {
    {"pace", &config_duration, offsetof(struct script_draft, pace_ms), .preset = "20ms",
     .help = "The time between two words."},
    /* Last, since it makes the model. */
    {"rules", &rules, .required = true,
     .help =
         "The first rule that matches answers. If none does, the run fails with `model_error`."},
    {0},
};

static bool create_script(const struct config_node *node, void *target, struct error *error)
{
    struct agent_model *model = target;
    struct script_draft draft = {0};
    bool valid = setting_read_own(node, script_keys, &draft, error);
    model->client = draft.model;
    return valid;
}

static const struct setting_kind apis[] = {
    {"openai-chat", openai_chat_keys, create_openai_chat,
     .help = "OpenAI's Chat Completions API, or any server that imitates it."},
    {"openai-responses", http_keys, create_openai_responses, .help = "OpenAI's Responses API."},
    {"anthropic", http_keys, create_anthropic, .help = "Anthropic's Messages API."},
    {"script", script_keys, create_script,
     .help = "A model that follows rules, for demos, tests and front-end work."},
    {0},
};

static bool read_model(const struct config_node *node, void *field, struct error *error)
{
    return setting_read_kind(node, &config_model, field, error);
}

static bool read_fallback(const struct config_node *node, void *field, struct error *error)
{
    struct agent_model **fallback = field;
    *fallback = memory_allocate(sizeof **fallback);
    return read_model(node, *fallback, error);
}

#define MODEL(field) offsetof(struct agent_model, field)

static const struct setting shared_keys[] = {
    {"api", &config_string, MODEL(api), .required = true,
     .help = "One of the APIs below, each with more keys."},
    {"retry", &config_retry, MODEL(retry),
     .help = "When and how often a failed attempt is [repeated](#retries)."},
    {"fallback", SETTING_TYPE(.base = &config_model, .read = read_fallback), MODEL(fallback),
     .help = "Another `model`, for the rest of the turn once this one has failed for good."},
    {0},
};

const struct setting_type config_model = {
    .name = "model", .keys = shared_keys, .kinds = apis, .selector = "api", .read = read_model};

void config_free_model(struct agent_model *model)
{
    free(model->api);
    free(model->name);
    model_free(model->client);
    if (model->fallback)
        config_free_model(model->fallback);
    free(model->fallback);
}
