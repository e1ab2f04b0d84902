/* Asks a primary each second what could make it lose a write: how many replicas might take its
 * place, and whether it evicts keys. It also warns the operator of mistakes in its set-up. */
#pragma once

#include "redis/redis.h"

struct survey;

struct survey_findings {
    int64_t replica_count; /* of those that keep up with it */
    bool may_be_cut_off;   /* from another, which is connected but silent; or there is no telling */
    bool was_promoted;     /* since the last findings, in place of the server that those were of */
    bool evicts;           /* keys that have no expiry */
};

typedef void survey_found(void *context, const struct survey_findings *findings);

/* Borrows `address` and `redis`, its connection for commands. Where INFO is refused, replicas are
 * counted only with `needs_count`, since that takes another connection. */
struct survey *survey_open(uv_loop_t *loop, const struct redis_address *address,
                           struct redis *redis, bool needs_count, survey_found *found,
                           void *context);

/* Call it whenever the connection has come up. */
void survey_restart(struct survey *survey);

/* Close the connection before the loop next runs, which is when the memory goes. */
void survey_close(struct survey *survey);
