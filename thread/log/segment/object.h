/* The sealed parts of a thread are named objects, each one zstd frame with a checksum. An object is
 * in Redis, or else in the archive. Only the manifest in Redis is ever replaced, and then by a
 * longer one. docs/stored-format.md lists them. */
#pragma once

#include "log/segment/source.h"

#define OBJECT_MANIFEST "manifest"
#define OBJECT_IDS "ids"
#define OBJECT_SEGMENT "segment" /* these three are followed by a dash and an offset */
#define OBJECT_CHECKPOINT "checkpoint"
#define OBJECT_STATE "state"
#define OBJECT_BLOB "blob" /* and this by a dash and its hash */

/* The caller frees both. The second is the object's field in the thread's hash of objects. */
char *object_name(const char *kind, int64_t offset);
char *object_field(const struct source *source, const char *name);

/* Its name in an archive that has the thread through `offset`, for the caller to free. No lease
 * fences an upload, so the manifest and the ids take that offset, and a late one replaces no newer
 * one. */
char *object_archive_name(const char *name, int64_t offset);

/* Appends the object that holds this text. It may run on any thread. */
void object_compress(struct buffer *object, const char *text, size_t length);

struct object_read;

/* Runs once, later. `text` is NULL after an error, and the callee may take it. */
typedef void object_answered(void *context, struct buffer *text, const struct error *error);

/* Reads an object's text, with its blobs in their places. Copies its arguments. Returns NULL
 * instead while Redis is away. The errors are those of log/segment/source.h. */
struct object_read *object_read(const struct source *source, const char *name,
                                object_answered *answered, void *context);

/* Cancels the callback. Takes NULL. */
void object_forget(struct object_read *read);
