/* A model that is asked over HTTP, in any of the APIs of effect/model/api.h. */
#pragma once

#include "effect/model/model.h"

enum {
    HTTP_MODEL_IDLE_TIMEOUT_MS_DEFAULT = 300000 /* a reasoning model may think in silence */
};

struct model_api;

struct http_model_settings {
    const char *url;         /* the base URL, ending in the API's version; it may have a query */
    const char *name;        /* the model's */
    const char *key;         /* may be NULL or empty */
    const cJSON *headers;    /* an object of strings, or NULL */
    const cJSON *options;    /* merged over the request's body, where null removes a key; or NULL */
    int64_t idle_timeout_ms; /* the longest silence; 0 for the default */
    bool send_reasoning;     /* chat only: tool turns carry `reasoning_content` back */
};

/* Copies the settings. Returns NULL with the code `invalid_configuration` and a message that starts
 * with the setting's name, as in `url: ...`, and never quotes a secret. The model must outlive its
 * calls. */
struct model *http_model_create(const struct model_api *api,
                                const struct http_model_settings *settings, struct error *error);
