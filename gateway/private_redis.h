/* The system's redis-server, run as our child for a gateway that was given no Redis. It listens
 * only on a Unix socket, syncs every write to disk, and never outlives this process. */
#pragma once

#include <uv.h>

#include "base/error.h"

struct private_redis;

/* Creates the folder if need be, locks it against other gateways and starts the server, which may
 * not be accepting connections yet. `exited` runs if the server ends before it is stopped; the
 * reason has been logged. Returns NULL with a message that says what to do. */
struct private_redis *private_redis_start(uv_loop_t *loop, const char *directory,
                                          void (*exited)(void *context), void *context,
                                          struct error *error);

/* Both borrowed: the URL to connect to, and the folder's absolute path. */
const char *private_redis_url(const struct private_redis *server);
const char *private_redis_directory(const struct private_redis *server);

/* Has the server rewrite its files without what was deleted, stops it and waits for it. The memory
 * goes when the loop next runs. */
void private_redis_stop(struct private_redis *server);
