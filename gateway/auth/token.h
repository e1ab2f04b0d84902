/* JSON Web Tokens. libjwt checks the signature; the algorithm and the claims are checked here. */
#pragma once

#include "gateway/auth/auth_settings.h"
#include "gateway/auth/verdict.h"

/* Returns the token's user, for the caller to free, and gives the verdict that points to it. For
 * a refusal that is NULL. The settings must accept JWTs and have passed auth_settings_check(). */
char *auth_token_verify(const struct auth_settings *settings, const char *token, int64_t now_ms,
                        struct auth_verdict *verdict);
