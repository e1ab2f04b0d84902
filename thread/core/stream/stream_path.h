/* The path of a stream, in its one spelling: `/`, or percent-encoded segments that each follow a
 * slash. The journal of a thread is the stream `/threads/ID`. The caller frees every result. */
#pragma once

#include "base/error.h"

enum {
    STREAM_PATH_SEGMENTS_MAX = 16
};

/* Takes a path as it is in a URL. Returns NULL with the code `invalid_request`. */
char *stream_path_parse(const char *text, struct error *error);

char *stream_path_of_thread(const char *thread_id);

/* These return NULL for a stream that is no journal, and for the root. */
char *stream_path_thread_id(const char *path);
char *stream_path_parent(const char *path);

bool stream_path_is_below(const char *path, const char *ancestor);

/* How `path` shows in a listing of its `ancestor`: whole if it is a child, and otherwise as the
 * child above it with a slash at the end. The caller frees the result. */
char *stream_path_entry(const char *path, const char *ancestor);
