/* Reads a stream, and perhaps those below it, for one reader. It holds one page at a time. */
#pragma once

#include "node/node.h"

struct tail;

struct tail_range {
    const char *path;
    int64_t after_offset;
    int64_t before_offset; /* INT64_MAX for the end */
    bool is_live;          /* it waits for more */
    bool includes_children;
};

/* No callback runs inside a function of this module. Only `ended` may leave the tail, and must. */
struct tail_listener {
    void (*opened)(void *context);

    /* `offset` is 0 for the event of a child. */
    void (*event)(void *context, const char *json, size_t length, int64_t offset);

    /* While this is true, no more is read. */
    bool (*is_busy)(void *context);

    /* `error` is NULL if all was read. Once it has opened, a live tail waits out an outage. */
    void (*ended)(void *context, const struct error *error);

    void *context;
};

/* Copies the range. */
struct tail *tail_start(struct node *node, const struct tail_range *range,
                        struct tail_listener listener);
void tail_leave(struct tail *tail);
