/* What the rest of the core asks of composition, and what its files share. See family.h. */
#pragma once

#include "core/signal/judge.h"
#include "core/step.h"

/* stages.c. Advancing takes the turn's plan as far as it can go, which may end the turn. Resuming
 * follows the record that opens it again. */
void stages_advance(struct core *core);
void stages_resume(struct core *core, enum turn_status former, bool regenerates);

/* The outputs that a child of the plan sees, each {agent, text, output?} or {item}, for the caller
 * to free. */
cJSON *stages_list_earlier(const struct state *state, const struct child *child);

/* briefing.c. Adds what a child starts with to the signal that starts it. */
void briefing_write(const struct core *core, const struct child *child, cJSON *signal);

/* Adds the client's context, state and `forwardedProps` as they are now. */
void briefing_add_client(const struct state *state, cJSON *signal);

/* Appends a paragraph that has the text under a label. */
void briefing_add_section(struct buffer *text, const char *label, const char *name,
                          const char *body);

/* children.c: the parent's side. Starting takes `place` over, which has `toolCallId`, or `stage`
 * and `slot`. */
void children_start(struct core *core, const char *agent, cJSON *place);
void children_order(struct core *core, const struct child *child, const char *order);
void children_stop(struct core *core); /* all that have not ended */

/* Repeats the stop for those that have had one and not ended, in case Redis has lost their end. */
void children_stop_again(struct core *core);
void children_answer(struct core *core, const struct signal *signal, const struct answer *answer);
void children_expire(struct core *core, const struct child *child, const struct relay *relay);
void children_hear(struct core *core, const struct signal *signal);
void children_lose(struct core *core, const char *child_id, const char *reason);

/* For a call to an agent. Settling gives the call its result, once its child has ended. */
void children_start_for_call(struct core *core, const struct call *call, const char *agent);
void children_settle_call(struct core *core, const struct call *call, const struct child *child);

/* Whether the thread has to stay awake for those of its open turn, or for those that it stopped. */
bool children_can_move(const struct state *state);
bool children_are_stopping(const struct state *state);

/* parent.c: the child's side. Reports how the thread stands, if the parent does not know. */
void parent_report(struct core *core);

/* outbox.c */
void outbox_send(struct core *core);
extern const struct task_type sending_task;
