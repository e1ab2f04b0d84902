/* Items that are to be dealt with once the present callbacks have returned. It is what a timer of
 * 0 ms for each would be, without their cost in the loop's heap. */
#pragma once

#include <uv.h>

struct soon;

struct soon *soon_create(uv_loop_t *loop, void (*handle)(void *item));

/* The memory goes when the loop next runs. */
void soon_free(struct soon *soon);

/* An item is handled as often as it is added, and in that order, unless it is removed first. */
void soon_add(struct soon *soon, void *item);
void soon_remove(struct soon *soon, const void *item);
