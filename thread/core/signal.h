/* What the outside asks of a thread. The node that takes a signal checks it and stores its JSON;
 * the lease holder parses that again. */
#pragma once

#include "agui/message.h"

enum {
    SIGNAL_TOOLS_MAX = 1024
};

enum signal_type {
    SIGNAL_RUN, /* a RunAgentInput, with `type` and `agent` added */
    SIGNAL_MESSAGE,
    SIGNAL_RESUME,
    SIGNAL_STOP,
};

/* An answer to an interrupt. */
struct answer {
    const char *interrupt_id;
    const char *status;   /* `resolved` or `cancelled` */
    const cJSON *payload; /* may be NULL */
};

/* The pointers borrow from `json`, and are NULL for what was not given. */
struct signal {
    cJSON *json;
    enum signal_type type;
    const char *type_name;
    const char *id;
    const char *agent;
    const char *thread_id; /* of a run */
    const char *run_id;
    const char *parent_run_id;
    const cJSON *content; /* of a message */
    struct list messages; /* struct message, of a run; of those that share an id, the first */
    struct list answers;  /* struct answer */
    const cJSON *tools;
    const cJSON *context;
    const cJSON *state;
};

/* These take `json` over: a signal as it is posted, a RunAgentInput for `agent`, or the `json` of
 * either as it was stored. They return NULL with the code `invalid_request` and a message that
 * starts with the member at fault. */
struct signal *signal_parse(cJSON *json, struct error *error);
struct signal *signal_parse_run(cJSON *json, const char *agent, struct error *error);
struct signal *signal_parse_stored(cJSON *json, struct error *error);

void signal_free(struct signal *signal);
