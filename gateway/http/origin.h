/* Web origins, spelled as a browser spells them in the Origin header. */
#pragma once

#include "base/error.h"

/* Returns the origin that someone means by `text`, for the caller to free: in lower case, and
 * without a default port or a trailing slash. Returns NULL with the code `invalid_origin` and a
 * message that does not quote it. */
char *http_origin_normalize(const char *text, struct error *error);

/* True for a page that the user's own machine serves over http or https. */
bool http_origin_is_loopback(const char *origin);
