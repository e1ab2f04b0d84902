/* Converts what earlier releases stored. It is the only code that knows their formats.
 *
 * It runs at every start, as a list of steps. A step works in bounded, atomic slices and tells from
 * the data what is left to do. So a node may be killed at any point, several may run it at once,
 * and a later start picks up what an old node has written since. */
#pragma once

#include "log/store.h"

struct upgrade;

/* Borrows `store`. `advanced` runs, later, whenever upgrade_is_done() has become true for more
 * partitions. A slice that fails is logged and tried again for ever. */
struct upgrade *upgrade_start(uv_loop_t *loop, struct store *store, void (*advanced)(void *context),
                              void *context);

/* Tries again at once. Call it when a connection has come. `advanced` may run inside it. */
void upgrade_resume(struct upgrade *upgrade);

/* Until then, nothing else may use the partition. */
bool upgrade_is_done(const struct upgrade *upgrade, unsigned partition);

/* Close the store before the loop next runs, which is when the memory goes. */
void upgrade_stop(struct upgrade *upgrade);
