/* The callers that auth.url has named lately, by their credentials. Its memory is bounded: when it
 * is full, the oldest go early. */
#pragma once

#include <stdint.h>

#include "core/state/sender.h"

struct auth_cache;

/* With a lifetime of 0 it never finds anything. */
struct auth_cache *auth_cache_create(int64_t lifetime_ms);
void auth_cache_free(struct auth_cache *cache);

/* Returns NULL, or a sender that is borrowed until the next call. `now_ms` never goes back. */
const struct sender *auth_cache_find(struct auth_cache *cache, const char *credentials,
                                     int64_t now_ms);

/* Copies both. The credentials must be absent, and the sender must have a user. */
void auth_cache_add(struct auth_cache *cache, const char *credentials, const struct sender *sender,
                    int64_t now_ms);
