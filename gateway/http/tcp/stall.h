/* Notices a client that takes nothing of what waits for it.
 *
 * It asks the kernel what the client has acknowledged. Our own writes would not tell: a socket is
 * writable again only when much of its buffer is free, which a slow reader may need longer for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What the last check found. A zeroed struct has had none. */
struct http_stall {
    uint64_t acknowledged_bytes;
    bool had_output;
    int stuck_count;
};

/* Returns for how many checks in a row the TCP socket has had output and made no progress. */
int http_stall_check(struct http_stall *stall, int fd);
