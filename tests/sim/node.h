/* The gateway's nodes, and what can befall them. Each step picks a holder that it applies to, and
 * returns false if there is none. */
#pragma once

#include "core/signal/judge.h"
#include "store.h"

void node_begin(void);
void node_end(void);
bool node_any_holds(void);

/* Stores the signal, and claims the thread or wakes its holder; or returns true, having given the
 * verdict itself. Either way the caller frees `judgement`. */
bool node_receive(struct delivery *delivery, struct judgement *judgement);

bool node_work(void);
bool node_advance_attempt(void);
bool node_deliver_commit(void);
bool node_deliver_reply(void);
bool node_sweep(void);

bool node_lose_packet(void); /* a commit or its reply, so that it is sent again */
bool node_crash(void);       /* with all that it holds */
bool node_stall(void);       /* it does nothing for a while, often past its lease */
bool node_cut_off(void);     /* from the store only, so that its calls go on */
bool node_drain(void);
