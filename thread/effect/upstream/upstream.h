/* One run of someone else's AG-UI server, the agent behind a thread. */
#pragma once

#include "agui/event.h"
#include "base/http/http_client.h"
#include "core/report.h"
#include "effect/upstream/endpoint.h"

enum {
    /* How long a server that keeps its response open after a run may take to send more. */
    UPSTREAM_LINGER_MS = 1000,

    /* How long a server whose run is to be resumed may be out of reach. */
    UPSTREAM_RESUME_MS = 10000,
};

struct upstream_call;

struct upstream_request {
    struct buffer *input;  /* a RunAgentInput, which is taken over and left empty */
    const char *id_prefix; /* of the ids that have to be made up */
    struct upstream_run run;
    struct upstream_cursor cursor; /* with both members to resume a run, and else with neither */
    struct list *pieces; /* NULL, or shared buffers that go before `input`, likewise taken over */
};

/* `event` gets what agui/intake/intake.h lets through, borrowed, except that most bare deltas go to
 * `delta`. If the server resumes runs, `cursor` follows those in the same pass of the loop. No
 * callback runs inside upstream_start() or after upstream_cancel(). `finished` comes last, once,
 * and the call is freed when it returns. Only the others may cancel the call. */
struct upstream_listener {
    void (*event)(void *context, const cJSON *event);
    void (*delta)(void *context, const struct event *delta);
    void (*cursor)(void *context, const struct upstream_cursor *cursor);
    void (*finished)(void *context, const struct upstream_result *result);
    void *context;
};

/* Starts the run at most once, and resumes it after a break if the server can. Copies what else it
 * needs. Every failure is reported through `finished`. */
struct upstream_call *upstream_start(const struct upstream *upstream, uv_loop_t *loop,
                                     struct http_client *http,
                                     const struct upstream_request *request,
                                     struct upstream_listener listener);

/* As http_transfer_pause(). */
void upstream_pause(struct upstream_call *call, bool paused);

/* Tells a relay to stop the run, and waits for no answer. Does nothing without a relay. */
void upstream_dismiss(struct upstream_call *call);

/* Closes the connection and frees the call. */
void upstream_cancel(struct upstream_call *call);
