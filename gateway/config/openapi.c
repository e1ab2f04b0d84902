#include "gateway/config/openapi.h"

#include "effect/tool/openapi/openapi_tool.h"
#include "gateway/config/document.h"
#include "gateway/config/values.h"

/* ${NAME} in this file is the service's own text, and stays. */
static bool read_document(const struct config_node *node, void *field, struct error *error)
{
    const char *file = NULL;
    if (!config_read_text(node, &file, error))
        return false;
    struct config_node *root = config_document_read(file, error);
    if (!root)
        return config_node_fail(node, error, "%s", error->message);
    *(cJSON **)field = config_node_to_json(root);
    config_node_free(root);
    return true;
}

static bool read_operations(const struct config_node *node, void *field, struct error *error)
{
    return config_read_strings(node, field, error) &&
           (node->children.count || config_node_fail(node, error, "needs at least one operation"));
}

#define OPENAPI(field) offsetof(struct openapi_tool_settings, field)

const struct setting config_openapi_keys[] = {
    {"openapi", read_document, OPENAPI(document), true},
    {"server", config_read_text, OPENAPI(server), false},
    {"headers", config_read_headers, OPENAPI(headers), false},
    {"timeout", config_read_period, OPENAPI(timeout_ms), false},
    {"operations", read_operations, OPENAPI(operations), false},
    {0},
};

bool config_create_openapi(const struct config_node *node, void *field, struct error *error)
{
    struct agent_tool *tool = field;
    const struct config_node *parameters = config_node_member(node, "parameters");
    if (parameters)
        return config_node_fail(parameters, error, "cannot go with \"openapi\", which gives them");
    struct openapi_tool_settings settings = {.has_resource = tool->resource != NULL};
    bool valid = setting_apply(node, config_openapi_keys, &settings, error) &&
                 (openapi_tool_create(tool, &settings, error) || config_node_blame(node, error));
    json_free((cJSON *)settings.document);
    json_free((cJSON *)settings.headers);
    json_free((cJSON *)settings.operations);
    return valid;
}
