/* Where the archive is, read from its URL and, for S3, from the usual AWS variables. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum {
    ARCHIVE_TIMEOUT_MS = 15000
};

/* It owns its strings. */
struct archive_settings {
    int64_t timeout_ms; /* of a call that moves few bytes */

    char *path;        /* of a folder; NULL for S3 */
    bool creates_path; /* its last part, at the first put */

    char *label;      /* s3://bucket, for messages */
    char *bucket_url; /* without a slash at the end */
    char *prefix;     /* empty, or with a slash at the end */
    char *region;
    char *access_key;
    char *secret_key;
    char *session_token; /* may be NULL */
};

/* `url` is `s3://bucket/prefix`, a file URL or a path, and `endpoint` may be NULL. A folder must
 * exist. Returns NULL with the code `invalid_configuration` and a message that starts with `url` or
 * `endpoint` and quotes no secret. */
struct archive_settings *archive_settings_parse(const char *url, const char *endpoint,
                                                struct error *error);

/* The folder `archive` in `parent`, which must exist by the first put. */
struct archive_settings *archive_settings_within(const char *parent);

/* Takes NULL. */
void archive_settings_free(struct archive_settings *settings);
