/* What a kind of storage does for archive.c, which queues the calls and times them. */
#pragma once

#include "base/error.h"
#include "log/archive/archive.h"

enum {
    ARCHIVE_SLOWEST_BYTES_PER_MS = 256 /* a call gets the time to move its bytes at this rate */
};

enum archive_operation {
    ARCHIVE_PUT,
    ARCHIVE_GET,
    ARCHIVE_REMOVE,
};

/* From `start` until `ended`, the bytes and the outcome are the back end's, on any thread. */
struct archive_job {
    enum archive_operation operation;
    char *group; /* the folder that holds this one and others */
    char *folder;
    char *name; /* NULL for a remove */
    struct buffer bytes;
    enum archive_status status;
    struct error problem;
    int64_t allowed_ms; /* from its start; a back end adds to it, on the loop, as it gets on */
    void *state;        /* the back end's own */
    void (*ended)(struct archive_job *job); /* to be called once, on the loop */
};

struct archive_backend {
    size_t running_max;
    void (*start)(struct archive_backend *backend, struct archive_job *job);

    /* Ends the job as soon as it can, which may be at once. It may be asked twice. */
    void (*cancel)(struct archive_job *job);

    /* Every job has ended. */
    void (*free)(struct archive_backend *backend);
};

struct archive_backend *archive_disk_open(uv_loop_t *loop, const struct archive_settings *settings);
struct archive_backend *archive_s3_open(uv_loop_t *loop, struct http_client *http,
                                        const struct archive_settings *settings);
