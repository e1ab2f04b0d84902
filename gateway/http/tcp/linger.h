/* Closing a socket that has unread input resets it, and a client that is still uploading then sees
 * a network error in place of our refusal. Lingering reads on, and discards, for a bounded time. */
#pragma once

#include <uv.h>

#include "base/list.h"

/* Keeps its own copy of `fd` open until the client closes, time is up or too many newer ones
 * linger. It is in `lingerers`, which it borrows, for that long. Does nothing if descriptors have
 * run out. */
void http_linger(uv_loop_t *loop, struct list *lingerers, int fd);

/* Closes them all and frees the list. The memory goes when the loop next runs. */
void http_linger_stop_all(struct list *lingerers);
