/* Readers (gateway/config/setting.h) for the kinds of value that many keys share. The comment on
 * each gives its field's type. A scalar is judged by its text, so quotes make no difference. */
#pragma once

#include "gateway/config/setting.h"

setting_reader config_read_text;     /* const char *, borrowed from the node */
setting_reader config_read_string;   /* char *, a copy that replaces the one before */
setting_reader config_read_filled;   /* the same, but not empty */
setting_reader config_read_secret;   /* the same, but too long to guess */
setting_reader config_read_name;     /* char *, a copy of the node's key, fit for URLs and models */
setting_reader config_read_boolean;  /* bool */
setting_reader config_read_count;    /* int, at least 1 */
setting_reader config_read_duration; /* int64_t, in milliseconds */
setting_reader config_read_period;   /* the same, but not 0 */
setting_reader config_read_retry;    /* struct retry_policy */

/* Not a reader, but the body of one: a whole number from `least` to `most`. */
bool config_read_integer(const struct config_node *node, int least, int most, int64_t *field,
                         struct error *error);

/* The owner of the field frees these, also after a failure. */
setting_reader config_read_object;    /* cJSON *, an object; null leaves the field alone */
setting_reader config_read_strings;   /* cJSON *, an array of strings */
setting_reader config_read_headers;   /* cJSON *, an object of strings */
setting_reader config_read_json_text; /* char *: a string as it is, all else as compact JSON */

/* For a `retry` whose presence permits repeats. One that was left behind empty must not count. */
bool config_check_permits_repeats(const struct config_node *retry, struct error *error);
