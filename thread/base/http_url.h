/* Checks the URLs that configuration gives for outgoing calls. */
#pragma once

#include "base/error.h"

/* Accepts an http or https URL that has a host and no fragment. Fails with the code
 * `invalid_configuration` and a message that starts with `url` and does not quote it. */
bool http_url_check(const char *url, struct error *error);
