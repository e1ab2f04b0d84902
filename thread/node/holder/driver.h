/* Runs one core. It gives it inputs, keeps the entries that come out until they are taken, performs
 * the effects, and gives it their results. */
#pragma once

#include "core/core.h"
#include "node/internal.h"

struct driver;

/* One of the first two runs after an effect has had news: the second if that has made events at
 * most, as a token does. None may free the driver. */
struct driver_listener {
    void (*changed)(void *context);
    void (*streamed)(void *context);
    void *context;
    void (*closing_splice)(void *context); /* just before a step does that; may be NULL */
};

/* Borrows all of its arguments. `position` is the end of the log that `state` is the fold of. The
 * agents must come from the node's present settings, whose loan it takes. */
struct driver *driver_create(struct node *node, struct state *state, struct position position,
                             struct core_settings settings, struct driver_listener listener);

/* Both cancel every effect, without telling the core. */
void driver_free(struct driver *driver);
void driver_cancel_all(struct driver *driver);

/* The same for a core that no one will take over, so a relay is told to stop its run. */
void driver_abandon(struct driver *driver);

const struct core *driver_core(const struct driver *driver);
struct batch *driver_batch(struct driver *driver);
const struct splice *driver_splice(const struct driver *driver);

/* The driver sets the time. */
void driver_step(struct driver *driver, struct input input);

/* Steps if a deadline has passed. Returns the time until the next one, or INT64_MAX; or 0 if the
 * step has left an effect to start. */
int64_t driver_catch_up(struct driver *driver);

/* Makes the core start no more, and takes back a call of the agent that has not begun. */
void driver_leave(struct driver *driver);

/* Starts the effects whose intents, up to `stored_offset`, are safe in the store. A call of the
 * agent that has no place yet waits, and `changed` runs when there may be one. */
void driver_start_effects(struct driver *driver, int64_t stored_offset);

/* Stops reading from the model or upstream agent, or goes on. */
void driver_pause_reading(struct driver *driver, bool paused);

bool driver_has_effects(const struct driver *driver);

/* Whether an effect that may act on the world waits for a record after `stored_offset`. */
bool driver_has_intent_after(const struct driver *driver, int64_t stored_offset);
