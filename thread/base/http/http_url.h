/* The URLs of outgoing calls, read as libcurl reads them. */
#pragma once

#include "base/error.h"

/* Accepts an http or https URL that has a host and no fragment. Fails with the code
 * `invalid_configuration` and a message that starts with `url` and does not quote it. */
bool http_url_check(const char *url, struct error *error);

/* Whether the host is this machine by its very name: loopback, `localhost` or a name under it, or
 * the address that servers print when they listen on all. */
bool http_url_is_local(const char *url);

/* Where the `location` in a response from `url` leads, with the credentials of `url`, for the
 * caller to free. NULL if it is malformed, or has another scheme, host or port. */
char *http_url_within_origin(const char *url, const char *location);

/* Where it leads, for a message and for the caller to free. It leaves out what may be a secret:
 * credentials, the query, the fragment, and any segment of the path that is as long as a token. */
char *http_url_show(const char *url, const char *location);
