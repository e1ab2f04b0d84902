/* The gateway's real nodes, and what can befall them. */
#pragma once

#include "node/node.h"
#include "world/loop.h"

/* `stopping` runs before a node stops, for whoever has a request there to leave it. */
void fleet_begin(void (*stopping)(const struct process *process));
void fleet_end(void);

struct process *fleet_pick(void);

/* Returns NULL while it is down, or would refuse a request for that thread. */
struct node *fleet_node(const struct process *process, const char *thread_id);

/* Whether every node is up, and all that has befallen them is over. */
bool fleet_is_sound(void);

/* Each mostly picks a node that holds a thread, and returns false if that one is down. */
bool fleet_lose_packet(void); /* and with it a connection */
bool fleet_crash(void);
bool fleet_stall(void);   /* it does nothing for a while, often past its lease */
bool fleet_cut_off(void); /* from Redis only, so that its calls go on */
bool fleet_drain(void);
