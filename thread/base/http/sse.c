#include "base/http/sse.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/buffer.h"
#include "base/limits.h"
#include "base/memory.h"

enum {
    SEARCH_BYTES = 512,

    /* To move a longer line would hold up the loop, so it gets all the room that it may need. That
     * takes memory only as it fills. */
    LONG_LINE_BYTES = 8 * 1024 * 1024,
    LONG_LINE_ROOM_BYTES_MAX = 256 * 1024 * 1024,
};

struct sse_reader {
    bool is_within_event; /* the buffers hold some of one */
    bool has_id;
    bool past_first_line;
    bool after_carriage_return;
    bool event_lent; /* `name` and `data` still hold the event that was last returned */
    bool too_large;
    struct buffer line;
    struct buffer name;
    struct buffer data; /* each data line, followed by a line feed */
    struct buffer id;   /* of the event that is being read, if `has_id` */
    char *last_id;
    int64_t retry_ms;
    size_t extra_bytes;
};

struct sse_reader *sse_reader_create(void)
{
    struct sse_reader *reader = memory_allocate(sizeof *reader);
    reader->retry_ms = SSE_RETRY_NONE;
    return reader;
}

void sse_reader_free(struct sse_reader *reader)
{
    if (!reader)
        return;
    buffer_free(&reader->line);
    buffer_free(&reader->name);
    buffer_free(&reader->data);
    buffer_free(&reader->id);
    free(reader->last_id);
    free(reader);
}

void sse_reader_allow(struct sse_reader *reader, size_t extra_bytes)
{
    reader->extra_bytes = extra_bytes;
}

const char *sse_reader_last_id(const struct sse_reader *reader)
{
    return reader->last_id;
}

void sse_reader_set_last_id(struct sse_reader *reader, const char *id)
{
    memory_replace_string(&reader->last_id, id);
}

int64_t sse_reader_retry_ms(const struct sse_reader *reader)
{
    return reader->retry_ms;
}

/* In blocks, or a text with one kind of line ending would be searched whole for each line. */
static const char *find_line_end(const char *start, const char *end)
{
    for (; start < end; start += SEARCH_BYTES) {
        size_t length = MIN((size_t)(end - start), SEARCH_BYTES);
        const char *feed = memchr(start, '\n', length);
        const char *carriage = memchr(start, '\r', feed ? (size_t)(feed - start) : length);
        if (carriage || feed)
            return carriage ? carriage : feed;
        if (length < SEARCH_BYTES)
            break;
    }
    return end;
}

static const char *skip_line_ending(const char *ending, const char *end)
{
    return ending + (*ending == '\r' && ending + 1 < end && ending[1] == '\n' ? 2 : 1);
}

/* Returns true once `line` holds a whole line, without its ending. */
static bool read_line(struct sse_reader *reader, const char **cursor, const char *end)
{
    if (reader->after_carriage_return && **cursor == '\n')
        (*cursor)++;
    reader->after_carriage_return = false;

    const char *stop = find_line_end(*cursor, end);
    size_t length = (size_t)(stop - *cursor);
    size_t held_bytes = reader->data.length + reader->line.length + length;
    size_t bytes_max = (size_t)limits.model_event_bytes + reader->extra_bytes;
    reader->too_large = held_bytes > bytes_max;
    if (reader->too_large)
        return false;
    if (reader->line.length <= LONG_LINE_BYTES && reader->line.length + length > LONG_LINE_BYTES)
        buffer_reserve(&reader->line, MIN(bytes_max, LONG_LINE_ROOM_BYTES_MAX));
    buffer_append(&reader->line, *cursor, length);
    reader->is_within_event |= length > 0;
    *cursor = stop;
    if (stop == end)
        return false;
    reader->after_carriage_return = *stop == '\r' && stop + 1 == end;
    *cursor = skip_line_ending(stop, end);

    if (!reader->past_first_line && strncmp(reader->line.data, "\xEF\xBB\xBF", 3) == 0)
        buffer_consume(&reader->line, 3);
    reader->past_first_line = true;
    return true;
}

/* Moves the line's value to the end of `value` if the line is that field. */
static bool read_field(struct buffer *line, const char *field, struct buffer *value)
{
    size_t offset = strlen(field);
    if (!line->data || strncmp(line->data, field, offset) != 0)
        return false;
    if (offset < line->length && line->data[offset++] != ':')
        return false;
    if (line->data[offset] == ' ')
        offset++;
    if (value->data) {
        buffer_append(value, line->data + offset, line->length - offset);
    } else {
        /* New memory costs several times as much as moving a long line within its own. */
        buffer_consume(line, offset);
        *value = *line;
        *line = (struct buffer){0};
    }
    return true;
}

static void take_reconnection_field(struct sse_reader *reader)
{
    struct buffer value = {0};
    if (read_field(&reader->line, "id", &value) && strlen(buffer_string(&value)) == value.length) {
        buffer_free(&reader->id);
        reader->id = value;
        reader->has_id = true;
        return;
    }
    if (read_field(&reader->line, "retry", &value) && value.length &&
        strspn(value.data, "0123456789") == value.length)
        reader->retry_ms = strtoll(value.data, NULL, 10);
    buffer_free(&value);
}

/* An id counts once its event is whole, or a stream would resume after an event that was lost. */
static void keep_id(struct sse_reader *reader)
{
    free(reader->last_id);
    reader->last_id = reader->id.length ? buffer_take(&reader->id) : NULL;
    reader->has_id = false;
}

static void take_line(struct sse_reader *reader)
{
    size_t old_name_length = reader->name.length;
    if (read_field(&reader->line, "data", &reader->data))
        buffer_append_byte(&reader->data, '\n');
    else if (read_field(&reader->line, "event", &reader->name))
        buffer_consume(&reader->name, old_name_length);
    else
        take_reconnection_field(reader);
    buffer_truncate(&reader->line, 0);
}

/* Memory that was just freed is still in the cache, which a stream's own is not when it next
 * speaks. */
static void forget_event(struct sse_reader *reader)
{
    buffer_free(&reader->line);
    buffer_free(&reader->name);
    buffer_free(&reader->data);
    reader->event_lent = reader->is_within_event = false;
}

void sse_reader_restart(struct sse_reader *reader)
{
    forget_event(reader);
    buffer_free(&reader->id);
    *reader = (struct sse_reader){.last_id = reader->last_id, .retry_ms = reader->retry_ms};
}

static void lend_event(struct sse_reader *reader, struct sse_event *event)
{
    buffer_truncate(&reader->data, reader->data.length - 1);
    event->name = reader->name.length ? reader->name.data : "message";
    event->data = reader->data.data;
    event->data_length = reader->data.length;
    reader->event_lent = true;
}

/* If a whole line with that start is at `*cursor`, steps over it and returns its value. */
static inline const char *view_field(const char **cursor, const char *end, const char *start,
                                     size_t *length)
{
    if ((size_t)(end - *cursor) <= strlen(start) || memcmp(*cursor, start, strlen(start)) != 0)
        return NULL;
    const char *value = *cursor + strlen(start);
    value += *value == ' ';
    const char *stop = find_line_end(value, end);
    if (stop == end)
        return NULL;
    *length = (size_t)(stop - value);
    *cursor = skip_line_ending(stop, end);
    return value;
}

/* Nearly every event is one line of data, perhaps after a name, and comes in one piece. That is
 * read where it lies. */
static bool view_event(struct sse_reader *reader, const char **cursor, const char *end,
                       struct sse_event *event)
{
    const char *rest = *cursor;
    size_t name_length = 0;
    const char *name = view_field(&rest, end, "event:", &name_length);
    event->data = view_field(&rest, end, "data:", &event->data_length);
    if (!event->data || rest == end || (*rest != '\n' && *rest != '\r') ||
        name_length >= sizeof event->name_room || rest - *cursor > limits.model_event_bytes)
        return false;
    event->has_id = false;
    event->name_room[name_length] = '\0';
    event->name = name_length ? memcpy(event->name_room, name, name_length) : "message";
    reader->past_first_line = true;
    reader->after_carriage_return = *rest == '\r' && rest + 1 == end;
    *cursor = skip_line_ending(rest, end);
    return true;
}

enum sse_status sse_reader_next(struct sse_reader *reader, const char **cursor, const char *end,
                                struct sse_event *event)
{
    if (reader->event_lent)
        forget_event(reader);
    while (!reader->too_large && *cursor < end) {
        if (!reader->is_within_event && view_event(reader, cursor, end, event))
            return SSE_EVENT;
        if (!read_line(reader, cursor, end))
            break;
        if (reader->line.length) {
            take_line(reader);
            continue;
        }
        event->has_id = reader->has_id;
        if (reader->has_id)
            keep_id(reader);
        if (reader->data.length) {
            lend_event(reader, event);
            return SSE_EVENT;
        }
        forget_event(reader);
    }
    return reader->too_large ? SSE_TOO_LARGE : SSE_EXHAUSTED;
}

bool sse_is_other_format(const struct buffer *head)
{
    static const char *const openings[] = {":", "data:", "event:", "id:", "retry:"};
    const char *start = buffer_string(head);
    start += strspn(start, "\xEF\xBB\xBF");
    start += strspn(start, " \t\r\n");
    size_t available = head->length - (size_t)(start - buffer_string(head));
    for (size_t index = 0; index < COUNT_OF(openings); index++) {
        if (memcmp(start, openings[index], MIN(strlen(openings[index]), available)) == 0)
            return false;
    }
    return true;
}
