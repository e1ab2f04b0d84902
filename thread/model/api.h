/* What one HTTP API adds to model/http_model.h: how to ask, and how to read the answer. Nothing
 * here does I/O. */
#pragma once

#include "model/decoder.h"
#include "model/http_model.h"

struct model_api {
    const char *name;
    const char *endpoint; /* under the base URL */
    const char *key_header;
    const char *key_prefix;
    const char *version_header; /* may be NULL */
    const char *version;

    /* Reads the settings' name, options and send_reasoning. The caller frees the body. */
    cJSON *(*build_request)(const struct http_model_settings *settings,
                            const struct prompt *prompt);
    const struct model_dialect *dialect;

    /* The first says whether the body of a refusal blames sealed reasoning (model/layout.h); the
     * second takes all of that out of a request. */
    bool (*blames_reasoning)(const char *body);
    void (*drop_reasoning)(cJSON *request);
};
