/* The archive: named objects, grouped in folders, on a disk or in an S3 bucket. It knows nothing of
 * what they hold. In both, an object lies at `fo/folder/name`, under its folder's first two
 * characters, so an archive can be copied from one to the other.
 *
 * Calls run a few at a time. Those that touch the same object run in the order they were made. A
 * put or remove that failed may still have had effect, and on S3 may have it later. */
#pragma once

#include <uv.h>

#include "base/buffer.h"
#include "base/http/http_client.h"
#include "log/archive/archive_settings.h"

enum {
    ARCHIVE_OBJECT_BYTES_MAX = 512 * 1024 * 1024,
    ARCHIVE_NAME_BYTES_MAX = 200,
};

struct archive;
struct archive_request;

enum archive_status {
    ARCHIVE_OK,
    ARCHIVE_MISSING, /* only of a get: the archive is there, and the object is not */
    ARCHIVE_FAILED,
};

/* Valid during the callback. */
struct archive_reply {
    enum archive_status status;
    const char *problem;  /* for the operator, without secrets; NULL with ARCHIVE_OK */
    struct buffer *bytes; /* of a get that succeeded, else NULL; the callee may take them */
};

/* Runs once, later. It may make calls, and close the archive. */
typedef void archive_answered(void *context, const struct archive_reply *reply);

/* Touches neither disk nor network. All three are borrowed until archive_close(). */
struct archive *archive_open(uv_loop_t *loop, struct http_client *http,
                             const struct archive_settings *settings);

/* Forgets every request, and drops those that have not begun. The memory goes when the loop has
 * seen the last of them end. Takes NULL. */
void archive_close(struct archive *archive);

/* None of these returns NULL, and the request is gone once it is answered. `answered` may be NULL.
 * Folders and names are copied. They are ASCII letters, digits, `-` and, except at the start, `.`;
 * any other fails the call. */

/* Takes the bytes over, and leaves the buffer empty. It replaces an object of that name, and
 * succeeds only when the new one is whole and durable. */
struct archive_request *archive_put(struct archive *archive, const char *folder, const char *name,
                                    struct buffer *bytes, archive_answered *answered,
                                    void *context);

struct archive_request *archive_get(struct archive *archive, const char *folder, const char *name,
                                    archive_answered *answered, void *context);

/* Removes the folder and all that is in it. Succeeds if it is absent. */
struct archive_request *archive_remove(struct archive *archive, const char *folder,
                                       archive_answered *answered, void *context);

/* Cancels the callback, but not a put or a remove. Takes NULL. */
void archive_forget(struct archive_request *request);
