/* A language model behind any provider's API. */
#pragma once

#include "base/http/http_client.h"
#include "core/agent/model/prompt.h"
#include "core/report.h"

struct model;
struct model_call;

/* Neither callback runs inside model_start() or after model_cancel(). `finished` comes last, once,
 * and the call is freed when it returns. `output` may cancel the call; `finished` may not. */
struct model_listener {
    void (*output)(void *context, const struct model_output *output);
    void (*finished)(void *context, const struct model_result *result);
    void *context;
};

/* Copies what it needs from `prompt`. Every failure is reported through `finished`. */
struct model_call *model_start(const struct model *model, uv_loop_t *loop, struct http_client *http,
                               const struct prompt *prompt, struct model_listener listener);

/* As http_transfer_pause(). */
void model_pause(struct model_call *call, bool paused);

/* Closes the provider's connection and frees the call. */
void model_cancel(struct model_call *call);

void model_free(struct model *model);
