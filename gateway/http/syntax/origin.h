/* Web origins, spelled as a browser spells them in the Origin header. */
#pragma once

#include "base/error.h"

/* Returns the origin that someone means by `text`, for the caller to free: in lower case, and
 * without a default port or a trailing slash. Returns NULL with the code `invalid_origin` and a
 * message that does not quote it. */
char *http_origin_normalize(const char *text, struct error *error);

/* True for a page that the user's own machine serves over http or https. */
bool http_origin_is_loopback(const char *origin);

/* What follows the scheme: the Host header that requests to the origin have. Borrowed from it, and
 * empty if there is no scheme. */
const char *http_origin_host(const char *origin);

/* Both take values of a Host header, and disregard case and ports. */
bool http_host_is_loopback(const char *host);
bool http_host_has_name_of(const char *host, const char *other);
