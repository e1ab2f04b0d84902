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
    size_t answer_bytes; /* of the running attempt */
    cJSON *answer_data;

    bool paused;

    bool announces;
    char *announced_id; /* of the interrupt whose announcement is on its way, or NULL */
    int64_t announced_offset;

    /* Of the running attempt of an upstream agent. */
    cJSON *upstream_ending; /* its last RUN_FINISHED or RUN_ERROR */
    cJSON *upstream_usage;
    struct list cut_call_ids; /* calls that the core had to end for it */
};

/* core.c. These add to the batch and apply what they add. core_record() takes `payload` over. */
void core_record(struct core *core, const char *type, cJSON *payload);
void core_event(struct core *core, const struct event *event);
void core_notice(struct core *core, const char *code, const char *message);

/* An id that no thread has used or will use, for the caller to free. */
char *core_make_id(struct core *core, const char *prefix);

/* turn.c */
void turn_advance(struct core *core);
void turn_complete(struct core *core);
void turn_fail(struct core *core, const struct error *error);
void turn_cancel(struct core *core, const char *code, const char *message, bool holds_queue);

/* answer.c and upstream_run.c. Recovering fails the attempt that the last holder left running.
 * Cutting ends the running attempt: its text stays, and its unfinished calls go. */
void answer_start(struct core *core);
void answer_recover(struct core *core);
void answer_cut(struct core *core);
void upstream_begin(struct core *core);
void upstream_recover(struct core *core);
void upstream_cut(struct core *core);

void upstream_close_items(struct core *core);
void upstream_forget(struct core *core);

/* Gives a result to each call that the agent left without one, or with only a stand-in. */
void upstream_close_calls(struct core *core, const char *reason);

/* announce.c */
int64_t announce_deadline_ms(const struct core *core);

/* calls.c */
void calls_expire(struct core *core);
void calls_plan(struct core *core, const struct message *answer);
void calls_advance(struct core *core);
void calls_recover(struct core *core);
void calls_finish(struct core *core, const struct call *call, const struct message *result);

/* Gives each call that has no result one that says why. */
void calls_cancel(struct core *core, const char *reason);

/* For the calls of an upstream agent. */
void calls_await_client(struct core *core, const char *call_id);
void calls_close_foreign(struct core *core, const char *call_id, bool maybe_ran,
                         const char *reason);
