/* What a provider implements to stand behind effect/model/model.h. Only this folder includes it. */
#pragma once

#include "effect/model/model.h"

/* Each function keeps the contract of its namesake in effect/model/model.h. */
struct model_provider {
    struct model_call *(*start)(const struct model *model, uv_loop_t *loop,
                                struct http_client *http, const struct prompt *prompt,
                                struct model_listener listener);
    void (*cancel)(struct model_call *call);
    void (*free)(struct model *model);
    void (*pause)(struct model_call *call, bool paused); /* NULL if there is no connection */
};

/* A provider's own model and call structs have these as their first member, and it fills them. */
struct model {
    const struct model_provider *provider;
};

struct model_call {
    const struct model_provider *provider;
};
