#include "core/record/entry.h"

#include <assert.h>
#include <string.h>

#include "base/json/json_build.h"
#include "base/text.h"

#define CURSOR_START "{\"cursor\":"

enum {
    POSITION_DIGITS_MAX = 15 /* what Lua's numbers hold exactly */
};

int position_compare(struct position left, struct position right)
{
    if (left.offset != right.offset)
        return left.offset < right.offset ? -1 : 1;
    return (left.index > right.index) - (left.index < right.index);
}

static const char *parse_count(int64_t *count, const char *text)
{
    const char *first = text;
    for (*count = 0; *text >= '0' && *text <= '9'; text++) {
        if (text - first == POSITION_DIGITS_MAX)
            return NULL;
        *count = *count * 10 + (*text - '0');
    }
    return text > first ? text : NULL;
}

void position_write(struct buffer *text, struct position position)
{
    buffer_append_integer(text, position.offset);
    buffer_append_byte(text, '-');
    buffer_append_integer(text, position.index);
}

const char *position_parse(struct position *position, const char *text)
{
    text = parse_count(&position->offset, text);
    return text && *text == '-' ? parse_count(&position->index, text + 1) : NULL;
}

static bool read_json(struct entry *entry)
{
    if (entry->kind == ENTRY_EVENT &&
        event_read_bare_delta(&entry->event, entry->bytes, entry->length, entry->strings,
                              sizeof entry->strings))
        return true;
    if (entry->kind == ENTRY_EVENT &&
        strncmp(entry->bytes, CURSOR_START, strlen(CURSOR_START)) == 0)
        entry->kind = ENTRY_CURSOR;
    struct error error;
    entry->json = json_parse_stored(entry->bytes, entry->length, &error);
    if (!entry->json || (entry->kind == ENTRY_EVENT && !event_read(&entry->event, entry->json)) ||
        (entry->kind == ENTRY_RECORD && !record_read(&entry->record, entry->json, entry->length))) {
        json_free(entry->json);
        return false;
    }
    return true;
}

bool entry_parse(struct entry *entry, const char **cursor)
{
    const char *line = *cursor;
    const char *end = strchr(line, '\n');
    if (!end || !strchr("rev", line[0]) || line[1] != ' ')
        return false;
    *entry = (struct entry){.kind = (enum entry_kind)line[0]};
    const char *rest = position_parse(&entry->position, line + 2);
    if (!rest || *rest != ' ')
        return false;

    entry->bytes = rest + 1;
    entry->length = (size_t)(end - entry->bytes);
    if (!read_json(entry))
        return false;
    *cursor = end + 1;
    return true;
}

static void begin_line(struct batch *batch, enum entry_kind kind)
{
    if (kind == ENTRY_RECORD)
        batch->position = (struct position){batch->position.offset + 1, 0};
    else
        batch->position.index++;
    buffer_truncate(&batch->delta_id, 0);
    buffer_append(&batch->lines, (char[]){(char)kind, ' '}, 2);
    position_write(&batch->lines, batch->position);
    buffer_append_byte(&batch->lines, ' ');
}

static void add_outline(struct batch *batch, const cJSON *record)
{
    static const char *const bulky_keys[] = {"messages", "state", "statePatch", NULL};
    const cJSON *payload = json_get(record, "payload");
    cJSON *rest = json_borrow_without(cJSON_IsObject(payload) ? payload : NULL, bulky_keys);
    if (!batch->outlines)
        batch->outlines = cJSON_CreateArray();
    json_append(batch->outlines, json_build("{type: %s, payload: %p}",
                                            json_get_string(record, "type"), json_copy(rest)));
    json_free(rest);
}

static size_t add_line(struct batch *batch, enum entry_kind kind, const cJSON *json)
{
    begin_line(batch, kind);
    size_t start = batch->lines.length;
    json_write(&batch->lines, json);
    buffer_append_byte(&batch->lines, '\n');
    return batch->lines.length - start - 1;
}

void batch_end(struct batch *batch)
{
    if (batch->cursor)
        add_line(batch, ENTRY_EVENT, batch->cursor);
    json_replace(&batch->cursor, NULL);
}

size_t batch_add(struct batch *batch, enum entry_kind kind, const cJSON *json)
{
    if (kind == ENTRY_RECORD) {
        batch_end(batch); /* it may start another attempt */
        add_outline(batch, json);
    }
    return add_line(batch, kind, json);
}

cJSON *batch_last_outline(struct batch *batch)
{
    return batch->outlines->child->prev;
}

void batch_add_cursor(struct batch *batch, cJSON *cursor)
{
    assert(text_equal(cursor->child->string, "cursor"));
    JSON_EACH (member, batch->cursor) {
        if (!json_member(cursor, member->string))
            json_set_copy(cursor, member->string, member);
    }
    json_free(batch->cursor);
    batch->cursor = cursor;
    if (!batch->lines.length) /* or nothing would make it be stored */
        batch_end(batch);
}

/* Reopens the string that ends the last line, and continues it. */
static void merge_delta(struct buffer *lines, const char *text)
{
    size_t seam = lines->length - strlen("\"}\n");
    assert(lines->data[seam] == '"');
    buffer_truncate(lines, seam);
    json_write_string(lines, text);
    memmove(lines->data + seam, lines->data + seam + 1, lines->length - seam - 1);
    buffer_truncate(lines, lines->length - 1);
    buffer_append_string(lines, "}\n");
}

void batch_add_event(struct batch *batch, const struct event *event)
{
    batch->has_raw |= event_has_raw(event);
    bool merges = event_is_delta(event) && !event->json && !event->timestamp;
    if (merges && batch->delta_id.length && event->type == batch->delta_type &&
        text_equal(event->id, batch->delta_id.data)) {
        merge_delta(&batch->lines, event->text);
        return;
    }
    begin_line(batch, ENTRY_EVENT);
    event_write(&batch->lines, event);
    buffer_append_byte(&batch->lines, '\n');
    if (merges) {
        batch->delta_type = event->type;
        buffer_append_string(&batch->delta_id, event->id);
    }
}

void batch_continue_delta(struct batch *batch, const char *start, size_t start_bytes,
                          const char *text, int64_t timestamp)
{
    if (batch->lines.length) {
        assert(!timestamp);
        merge_delta(&batch->lines, text);
        return;
    }
    buffer_reserve(&batch->lines, 2 * start_bytes);
    begin_line(batch, ENTRY_EVENT);
    buffer_append(&batch->lines, start, start_bytes);
    json_write_string(&batch->lines, text);
    event_write_end(&batch->lines, timestamp);
    buffer_append_byte(&batch->lines, '\n');
    batch->is_spliced = true;
}

void batch_take(struct batch *batch, struct buffer *lines)
{
    assert(!lines->data);
    batch_end(batch);
    *lines = batch->lines;
    batch->lines = (struct buffer){0};
    batch_free(batch);
}

void batch_free(struct batch *batch)
{
    buffer_free(&batch->lines);
    buffer_free(&batch->delta_id);
    batch->is_spliced = false;
    json_replace(&batch->outlines, NULL);
    json_replace(&batch->cursor, NULL);
}
