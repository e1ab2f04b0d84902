/* Unguessable names, from the operating system's randomness. */
#pragma once

#include <stddef.h>

enum {
    RANDOM_TOKEN_BYTES = 21 /* 100 bits as lower-case letters and digits, and a NUL */
};

void random_fill(void *bytes, size_t length);
void random_token(char token[RANDOM_TOKEN_BYTES]);
