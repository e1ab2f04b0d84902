#include "runner/courier.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "runner/visit.h"
#include "tool/kind.h"
#include "tool/settled_attempt.h"

struct courier {
    struct tool base;
    struct runner *runner;
};

struct errand {
    struct tool_attempt base;
    struct visit *visit;
};

static void cancel(struct tool_attempt *base)
{
    struct errand *errand = (struct errand *)base;
    visit_leave(errand->visit);
    free(errand);
}

static void finish(struct errand *errand, enum tool_outcome outcome, const char *text)
{
    errand->base.finished(errand->base.context, &(struct tool_result){outcome, text, RETRY_NONE});
    cancel(&errand->base);
}

static void on_verdict(void *context, const struct thread_sight *sight, const struct signal *signal,
                       const struct verdict *verdict)
{
    (void)sight;
    (void)signal;
    finish(context, verdict->kind == VERDICT_REFUSED ? TOOL_REFUSED : TOOL_SUCCEEDED,
           verdict->refusal.message);
}

static void on_failure(void *context, const struct error *error)
{
    finish(context, TOOL_FAILED, error->message);
}

static struct tool_attempt *start(const struct tool *base, uv_loop_t *loop,
                                  struct http_client *http, const struct tool_request *request,
                                  tool_finished *finished, void *context)
{
    (void)http;
    struct error error;
    cJSON *json = json_parse_stored(request->arguments, strlen(request->arguments), &error);
    struct signal *signal = json ? signal_parse_stored(json, &error) : NULL;
    if (!signal)
        return settled_attempt_start(loop, TOOL_REFUSED, error.message, finished, context);
    struct errand *errand = memory_allocate(sizeof *errand);
    errand->base = (struct tool_attempt){cancel, finished, context};
    errand->visit =
        visit_start(((const struct courier *)base)->runner, request->thread_id, signal, NULL,
                    (struct visit_listener){on_verdict, NULL, on_failure, errand});
    return &errand->base;
}

static void free_tool(struct tool *base)
{
    free(base);
}

struct tool *courier_create(struct runner *runner)
{
    static const struct tool_kind kind = {start, free_tool};
    struct courier *courier = memory_allocate(sizeof *courier);
    *courier = (struct courier){{&kind}, runner};
    return &courier->base;
}
