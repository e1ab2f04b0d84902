/* A long string in stored JSON, such as a photo, is a blob: an object of its own, named by its
 * SHA-256, so that a thread stores it once however often it is repeated. In its place stands the
 * byte 1, which JSON never has, and the hash in hexadecimal. No function here does any I/O. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

enum {
    BLOB_HASH_BYTES = 65, /* with a NUL */
};

/* `bytes` is borrowed. */
typedef void blob_found(void *context, const char *hash, const char *bytes, size_t length);

/* Appends `json`, which may be several values, with references in place of its blobs. */
void blob_extract(struct buffer *output, const char *json, size_t length, blob_found *found,
                  void *context);

/* Appends the text at `*cursor` up to its next reference, steps over that and gives its hash.
 * Returns false if the text, which ends before a NUL, has no more. */
bool blob_next(struct buffer *output, const char **cursor, char hash[BLOB_HASH_BYTES]);
