/* The parameters in a URL's query. */
#pragma once

#include "base/json/json.h"

/* Takes a path with an optional query. Returns an object of the decoded parameters, for the caller
 * to free. Each is a string, or null if it is given more than once. */
cJSON *http_query_parse(const char *target);
