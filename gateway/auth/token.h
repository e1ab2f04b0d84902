/* JSON Web Tokens. libjwt checks the signature; the algorithm and the claims are checked here. */
#pragma once

#include "gateway/auth/auth_settings.h"

/* Returns the token's user, for the caller to free, or NULL with a constant in `*reason`. The
 * settings must accept JWTs and have passed auth_settings_check(). */
char *auth_token_verify(const struct auth_settings *settings, const char *token, int64_t now_ms,
                        const char **reason);
