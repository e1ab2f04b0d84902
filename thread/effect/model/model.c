#include "effect/model/model.h"

#include "effect/model/provider.h"

struct model_call *model_start(const struct model *model, uv_loop_t *loop, struct http_client *http,
                               const struct prompt *prompt, struct model_listener listener)
{
    return model->provider->start(model, loop, http, prompt, listener);
}

void model_pause(struct model_call *call, bool paused)
{
    if (call->provider->pause)
        call->provider->pause(call, paused);
}

void model_cancel(struct model_call *call)
{
    call->provider->cancel(call);
}

void model_free(struct model *model)
{
    if (model)
        model->provider->free(model);
}
