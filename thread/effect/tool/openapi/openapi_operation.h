/* One operation of an OpenAPI document: what it takes, and where each part goes in a request. */
#pragma once

#include "effect/tool/openapi/openapi_schema.h"
#include "effect/tool/openapi/openapi_style.h"
#include "effect/tool/openapi/openapi_tool.h"

#define OPENAPI_BODY_KEY "body"

enum openapi_place {
    OPENAPI_PATH,
    OPENAPI_QUERY,
    OPENAPI_HEADER,
};

struct openapi_parameter {
    const char *name;
    char *key; /* in the input */
    enum openapi_place place;
    struct openapi_format format;
};

/* In the order of preference. */
enum openapi_body {
    OPENAPI_BODY_JSON,
    OPENAPI_BODY_FORM,
    OPENAPI_BODY_TEXT,
    OPENAPI_BODY_NONE,
};

/* What is const belongs to the document. */
struct openapi_operation {
    char *name;
    const char *method; /* in capitals */
    const char *path;
    const cJSON *path_item;
    const cJSON *definition;

    /* openapi_operation_read() fills these. */
    char *url;              /* a template (effect/tool/url_template.h) */
    size_t path_offset;     /* where `path` starts in it */
    struct list parameters; /* struct openapi_parameter, those that the model may set */
    enum openapi_body body;
    const char *media_type;
    const cJSON *encoding; /* of a form's fields, or NULL */
    cJSON *input;          /* its schema, without the `$defs` */
};

/* True if the operation needs a body that JSON cannot stand for, such as an upload. */
bool openapi_operation_needs_file(const struct openapi_operation *operation, const cJSON *document);

/* Fails with a message for the operator. */
bool openapi_operation_read(struct openapi_operation *operation, struct openapi_schemas *schemas,
                            const struct openapi_tool_settings *settings, struct error *error);

void openapi_operation_free(struct openapi_operation *operation);
