/* Finds out whether a run could be stored, by a script on every primary that writes nothing. It
 * works only when it is asked, and those who ask at about the same time share one round. */
#pragma once

#include "log/store.h"

struct probe;
struct probe_request;

/* `problem` is borrowed and names the cause, or is NULL if there is none. Changes are logged. */
typedef void probe_answered(void *context, const char *problem);

/* Borrows `store` and `node_id`. */
struct probe *probe_open(uv_loop_t *loop, struct store *store, const char *node_id);

/* Every request must have been answered or forgotten. Close the store before the loop next runs,
 * which is when the memory goes. */
void probe_close(struct probe *probe);

/* Calls back once, later. */
struct probe_request *probe_ask(struct probe *probe, probe_answered *answered, void *context);

/* Cancels the callback. */
void probe_forget(struct probe_request *request);
