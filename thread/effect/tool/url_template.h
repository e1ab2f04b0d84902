/* A URL in which `{name}` stands for an argument. The model chooses the arguments, so they can fill
 * their own places and nothing else: not the host, another path or a parameter that it sets. */
#pragma once

#include "base/json/json.h"

enum {
    URL_TEMPLATE_URL_BYTES_MAX = 16 * 1024
};

/* Fails like http_url_check(), and also for a brace that is unpaired or comes before the path. */
bool url_template_check(const char *template, struct error *error);

/* Appends the URL for `arguments`; the template has passed the check. With `rest_in_query`, the
 * arguments that it does not name become parameters: an array repeats its name, an object is JSON
 * and null is left out. A cJSON_Raw, which no parser makes, is taken to be encoded already. Fails
 * with the code `invalid_arguments` and a message for the model. */
bool url_template_expand(struct buffer *url, const char *template, const cJSON *arguments,
                         bool rest_in_query, struct error *error);

/* Fails in the same way for a URL that has grown past the bound since. */
bool url_template_check_length(const struct buffer *url, struct error *error);

/* Whether the template's query has a parameter of this name. */
bool url_template_sets_parameter(const char *template, const char *name);
