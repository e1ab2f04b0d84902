/* JSON Pointer (RFC 6901). */
#pragma once

#include "base/buffer.h"

/* Puts the token after the slash at `pointer` in `token`, unescaped, and returns what follows it. A
 * tilde that starts no escape stands for itself. */
const char *json_pointer_next(const char *pointer, struct buffer *token);
