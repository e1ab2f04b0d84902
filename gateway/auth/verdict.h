/* What a request's credentials turned out to be worth. */
#pragma once

#include "core/sender.h"

enum {
    AUTH_USER_BYTES_MAX = 1024
};

enum auth_outcome {
    AUTH_UNKNOWN,
    AUTH_KNOWN,
    AUTH_UNAVAILABLE,
};

struct auth_verdict {
    enum auth_outcome outcome;
    struct sender sender; /* if known */
    const char *reason;   /* if not: a constant, so it cannot quote a credential */
};

/* Borrows the verdict, and the name in it, until it returns. */
typedef void auth_callback(void *context, const struct auth_verdict *verdict);
