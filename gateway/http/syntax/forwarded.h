/* The headers in which proxies say whom a request is forwarded for. */
#pragma once

#include <stdbool.h>

/* Their names. NULL ends the list. */
extern const char *const http_forwarded_headers[];

/* True if every client in the value of such a header is on this machine. One that is hidden or
 * cannot be read is not. */
bool http_forwarded_is_loopback(const char *name, const char *value);
