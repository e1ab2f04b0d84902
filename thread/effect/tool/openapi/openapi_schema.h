/* Follows an OpenAPI document's references, and turns its schemas into JSON Schema for a request.
 * Errors name the reference. */
#pragma once

#include "base/json/json.h"
#include "base/table.h"

/* Set `document`, which is borrowed, and zero the rest. */
struct openapi_schemas {
    const cJSON *document;
    struct list references; /* const char *, the document's, in the order that they were met */
    struct table names;     /* from a reference to its name under `$defs`, which is owned */
    struct table taken;     /* those names */
    struct error flaw;      /* the first that a translation met, if it has a code */
};

/* Returns `part`, or what it stands for if it is a reference. Returns NULL if that is missing, is
 * in another file or is a circle. */
const cJSON *openapi_resolve(const cJSON *document, const cJSON *part, struct error *error);

/* The caller frees the result, whose references point into `#/$defs`. NULL allows everything. */
cJSON *openapi_schemas_translate(struct openapi_schemas *schemas, const cJSON *schema);

/* Gives `root` the `$defs` that the translations so far need. */
bool openapi_schemas_define(struct openapi_schemas *schemas, cJSON *root, struct error *error);

void openapi_schemas_release(struct openapi_schemas *schemas);

/* Returns `name`, for the caller to free, with only the characters that providers allow in keys. */
char *openapi_plain_name(const char *name);
