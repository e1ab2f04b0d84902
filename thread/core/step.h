/* What the parts of the core share. Nothing outside this folder includes it. */
#pragma once

#include "core/agent.h"
#include "core/core.h"
#include "core/record.h"

struct core {
    struct state *state;
    const struct list *agents;
    struct batch batch;
    char *token;
    int64_t id_count;
    int64_t now_ms;
    size_t answer_bytes; /* of the running model attempt */
};

/* core.c. These add to the batch and apply what they add. core_record() takes `payload` over. */
void core_record(struct core *core, const char *type, cJSON *payload);
void core_event(struct core *core, const struct event *event);
void core_notice(struct core *core, const char *code, const char *message);

/* An id that no thread has used or will use, for the caller to free. */
char *core_make_id(struct core *core, const char *prefix);

/* The turn's agent, or NULL if the configuration no longer has it. */
const struct agent *core_agent(const struct core *core);

/* turn.c */
void turn_advance(struct core *core);
void turn_complete(struct core *core);
void turn_fail(struct core *core, const struct error *error);
void turn_cancel(struct core *core, const char *code, const char *message, bool holds_queue);

/* answer.c */
void answer_start(struct core *core);
void answer_recover(struct core *core);

/* Ends the running attempt, if there is one. Its text stays, and its unfinished calls go. */
void answer_cut(struct core *core);

/* calls.c */
void calls_plan(struct core *core, const struct message *answer);
void calls_advance(struct core *core);
void calls_recover(struct core *core);
void calls_finish(struct core *core, const struct call *call, const struct message *result);

/* Gives each call that has no result one that says why. */
void calls_cancel(struct core *core, const char *reason);
