/* The types that many keys share. The comment on each gives its field's C type. A scalar is judged
 * by its text, so quotes make no difference. */
#pragma once

#include "gateway/config/parse/setting.h"

extern const struct setting_type config_text;     /* const char *, borrowed from the node */
extern const struct setting_type config_url;      /* the same; whoever takes it checks it */
extern const struct setting_type config_method;   /* the same */
extern const struct setting_type config_string;   /* char *, a copy that replaces the one before */
extern const struct setting_type config_filled;   /* the same, but not empty */
extern const struct setting_type config_secret;   /* the same, but too long to guess */
extern const struct setting_type config_boolean;  /* bool */
extern const struct setting_type config_count;    /* int, at least 1 */
extern const struct setting_type config_duration; /* int64_t, in milliseconds */
extern const struct setting_type config_period;   /* the same, but not 0 */
extern const struct setting_type config_size;     /* int64_t, in bytes */
extern const struct setting_type config_retry;    /* struct retry_policy */
extern const struct setting_type config_repeats;  /* the same, where its presence permits repeats */

/* The owner of the field frees these, also after a failure. */
extern const struct setting_type config_object;    /* cJSON *; null leaves the field alone */
extern const struct setting_type config_strings;   /* cJSON *, an array of strings */
extern const struct setting_type config_headers;   /* cJSON *, an object of strings */
extern const struct setting_type config_json_text; /* char *: a string, or else compact JSON */

/* The readers of config_text and config_string, for other readers to build on. */
setting_reader config_read_text;
setting_reader config_read_string;
