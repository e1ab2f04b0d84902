/* Warns the operator about a Redis that is set up to lose data. */
#pragma once

#include "store/redis.h"

/* Asks the server, and logs when it answers. A server that will not say gets no warning. */
void advice_give(struct redis *redis, struct redis_address *address);
