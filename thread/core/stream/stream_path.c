#include "core/stream/stream_path.h"

#include <string.h>

#include "agui/fields.h"
#include "base/memory.h"
#include "base/text.h"

#define THREADS "/threads/"

/* As in a thread's keys, from which the scripts take its path. */
static const char unescaped[] = "-._:@";

static bool add_segment(struct buffer *path, const char *text, size_t length, struct error *error)
{
    struct buffer segment = {0};
    bool is_id = text_equal(path->data, "/threads");
    const char *problem = NULL;
    if (strncmp(buffer_string(path), THREADS, strlen(THREADS)) == 0)
        problem = "has no streams below a thread";
    else if (!text_percent_decode(&segment, text, length))
        problem = "must be percent-encoded UTF-8";
    else if (!is_id && (text_equal(segment.data, ".") || text_equal(segment.data, "..")))
        problem = "must have no . or .. as a segment";
    else if (segment.length + (is_id ? 0 : path->length) > FIELD_ID_BYTES_MAX)
        problem = "must be at most 1024 bytes long";
    buffer_append_byte(path, '/');
    text_percent_encode(path, buffer_string(&segment), unescaped);
    buffer_free(&segment);
    return !problem || error_set(error, "invalid_request", "the path %s", problem);
}

char *stream_path_parse(const char *text, struct error *error)
{
    struct buffer path = {0};
    bool valid = true;
    for (int count = 1; valid && *(text += strspn(text, "/")); count++) {
        size_t length = strcspn(text, "/");
        valid = count <= STREAM_PATH_SEGMENTS_MAX
                    ? add_segment(&path, text, length, error)
                    : error_set(error, "invalid_request", "the path must have at most %d segments",
                                STREAM_PATH_SEGMENTS_MAX);
        text += length;
    }
    if (path.length == 0)
        buffer_append_byte(&path, '/');
    if (valid)
        return buffer_take(&path);
    buffer_free(&path);
    return NULL;
}

char *stream_path_of_thread(const char *thread_id)
{
    struct buffer path = {0};
    buffer_append_string(&path, THREADS);
    text_percent_encode(&path, thread_id, unescaped);
    return buffer_take(&path);
}

char *stream_path_thread_id(const char *path)
{
    if (strncmp(path, THREADS, strlen(THREADS)) != 0)
        return NULL;
    struct buffer id = {0};
    text_percent_decode(&id, path + strlen(THREADS), strlen(path) - strlen(THREADS));
    return buffer_take(&id);
}

char *stream_path_parent(const char *path)
{
    int length = (int)(strrchr(path, '/') - path);
    return path[1] ? memory_format("%.*s", length ? length : 1, path) : NULL;
}

bool stream_path_is_below(const char *path, const char *ancestor)
{
    size_t length = ancestor[1] ? strlen(ancestor) : 0;
    return strncmp(path, ancestor, length) == 0 && path[length] == '/' && path[length + 1];
}

char *stream_path_entry(const char *path, const char *ancestor)
{
    const char *slash = strchr(path + (ancestor[1] ? strlen(ancestor) : 0) + 1, '/');
    return slash ? memory_format("%.*s/", (int)(slash - path), path) : memory_copy_string(path);
}
