#include "log/reader.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "log/drafts.h"
#include "log/segment/manifest.h"
#include "log/segment/object.h"

enum {
    PAGE_ENTRIES_MAX = 512,
    UNMARKED_PAGE_ENTRIES_MAX = 32, /* where nothing says how large they are */
};

/* The journal or the events, as far as they have been fetched. */
struct lane {
    enum key_kind kind;
    struct position fetched, last;
    struct buffer lines; /* that have not been given out */
};

struct reader {
    struct source source;
    struct reader_range range;
    reader_answered *answered; /* NULL once it is closed */
    void *context;
    struct lane records, events;
    struct position last_event; /* that was fetched, or the position before the first */
    struct manifest manifest;
    struct object_read *object;

    /* A read of a stream, which counts only once the thread is known to be the same. */
    int unanswered_count;
    struct lane *lane;
    struct position page_end;
    struct buffer page;
    bool has_page, has_lost_page, is_other_type;
};

struct reader *reader_open(const struct source *source, struct reader_range range,
                           reader_answered *answered, void *context)
{
    struct reader *reader = memory_allocate(sizeof *reader);
    source_copy(&reader->source, source);
    reader->range = range;
    reader->answered = answered;
    reader->context = context;
    reader->records =
        (struct lane){KEY_JOURNAL, {range.after_offset, 0}, .last = {range.through.offset, 0}};
    reader->events = (struct lane){KEY_EVENTS, range.events_after, .last = range.through};
    reader->last_event = range.events_after;
    return reader;
}

void reader_close(struct reader *reader)
{
    if (!reader)
        return;
    reader->answered = NULL;
    if (reader->unanswered_count)
        return;
    object_forget(reader->object);
    manifest_free(&reader->manifest);
    buffer_free(&reader->records.lines);
    buffer_free(&reader->events.lines);
    buffer_free(&reader->page);
    source_free(&reader->source);
    free(reader);
}

static bool has_more(const struct lane *lane)
{
    return position_compare(lane->fetched, lane->last) < 0;
}

bool reader_is_done(const struct reader *reader)
{
    return !has_more(&reader->records) && !has_more(&reader->events);
}

static struct position position_of(const char *line)
{
    struct position position = {0};
    if (line[0] && line[1])
        position_parse(&position, line + 2);
    return position;
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

/* Gives out, in order, the lines that nothing which is yet to be fetched can precede. */
static void deliver(struct reader *reader)
{
    struct lane *records = &reader->records, *events = &reader->events;
    struct buffer lines = {0};
    if (!events->lines.length && !has_more(events))
        buffer_move(&lines, &records->lines);
    const char *record = buffer_string(&records->lines), *event = buffer_string(&events->lines);
    while ((*record || *event) && (*record || !has_more(records)) &&
           (*event || !has_more(events))) {
        bool is_record =
            !*event || (*record && position_compare(position_of(record), position_of(event)) < 0);
        const char **line = is_record ? &record : &event, *end = next_line(*line);
        buffer_append(&lines, *line, (size_t)(end - *line));
        *line = end;
    }
    buffer_consume(&records->lines, (size_t)(record - buffer_string(&records->lines)));
    buffer_consume(&events->lines, (size_t)(event - buffer_string(&events->lines)));
    reader->answered(reader->context, &lines, NULL);
    buffer_free(&lines);
}

/* Takes the wanted ones of these lines, as far as they follow each other. */
static void take_records(struct reader *reader, const char *line)
{
    struct lane *lane = &reader->records;
    for (const char *end; *line && has_more(lane); line = end) {
        int64_t offset = position_of(line).offset;
        end = next_line(line);
        if (offset > lane->fetched.offset + 1 && !reader->range.skips_gaps)
            return;
        if (offset > lane->fetched.offset) {
            buffer_append(&lane->lines, line, (size_t)(end - line));
            lane->fetched.offset = offset;
        }
    }
}

static bool take_tail(struct reader *reader, struct error *error)
{
    struct lane *lane = &reader->records;
    int64_t before = lane->fetched.offset;
    /* If it has been sealed meanwhile, the next page comes from there. */
    if (before < reader->source.head.sealed_offset)
        return true;
    take_records(reader, buffer_string(&reader->page));
    if (reader->range.skips_gaps)
        lane->fetched = reader->page_end;
    return lane->fetched.offset > before || source_damaged(error);
}

/* Events may expire at any time. */
static bool take_events(struct reader *reader, struct error *error)
{
    struct lane *lane = &reader->events;
    struct position *last = &reader->last_event;
    for (const char *line = buffer_string(&reader->page); *line; line = next_line(line)) {
        struct position position = position_of(line);
        if (position.index != (position.offset == last->offset ? last->index + 1 : 1))
            return source_changed(error);
        *last = position;
    }
    buffer_append(&lane->lines, reader->page.data, reader->page.length);
    lane->fetched = reader->page_end;
    return has_more(lane) || lane->last.index == 0 || position_compare(*last, lane->last) == 0 ||
           source_changed(error);
}

static bool take_page(struct reader *reader, const redisReply *check, struct error *error)
{
    if (!source_take_check(&reader->source, check, error))
        return false;
    if (reader->is_other_type)
        return source_damaged(error);
    if (reader->has_lost_page)
        return store_unavailable(error);
    /* A cluster may have run the two in the other order. */
    if (!reader->has_page)
        return source_changed(error);
    return (reader->lane == &reader->records ? take_tail : take_events)(reader, error);
}

/* Returns false if the reader was closed. */
static bool count_answer(struct reader *reader)
{
    reader->unanswered_count--;
    if (reader->answered)
        return true;
    reader_close(reader);
    return false;
}

static void on_check(void *context, const redisReply *reply)
{
    struct reader *reader = context;
    struct error error;
    if (!count_answer(reader))
        return;
    bool is_taken = take_page(reader, reply, &error);
    buffer_free(&reader->page);
    if (is_taken)
        deliver(reader);
    else
        reader->answered(reader->context, NULL, &error);
}

static int64_t count_per_page(const struct reader *reader)
{
    return reader->source.head.tail_bytes == LOG_UNMEASURED ? UNMARKED_PAGE_ENTRIES_MAX
                                                            : PAGE_ENTRIES_MAX;
}

/* The lane may begin or end among them. */
static void add_drafts(struct reader *reader, int64_t offset, const char *text)
{
    struct buffer lines = {0};
    drafts_expand(&lines, offset, text);
    for (const char *line = buffer_string(&lines), *end; *line; line = end) {
        end = next_line(line);
        if (position_compare(position_of(line), reader->lane->fetched) > 0 &&
            position_compare(position_of(line), reader->lane->last) <= 0)
            buffer_append(&reader->page, line, (size_t)(end - line));
    }
    buffer_free(&lines);
}

/* An entry is its id and one field: `drafts`, or one that starts with the letter of its kind. */
static void add_entry(struct reader *reader, const redisReply *id, redisReply *const field[2])
{
    struct position position = {0};
    position_parse(&position, id->str);
    if (text_equal(field[0]->str, "drafts")) {
        add_drafts(reader, position.offset, field[1]->str);
    } else if (position_compare(position, reader->lane->last) <= 0) {
        buffer_append(&reader->page, (char[]){field[0]->str[0], ' '}, 2);
        buffer_append(&reader->page, id->str, id->len);
        buffer_append_byte(&reader->page, ' ');
        buffer_append(&reader->page, field[1]->str, field[1]->len);
        buffer_append_byte(&reader->page, '\n');
    }
}

static void on_page(void *context, const redisReply *reply)
{
    struct reader *reader = context;
    if (!count_answer(reader))
        return;
    reader->has_page = reply && reply->type == REDIS_REPLY_ARRAY;
    reader->has_lost_page = !reader->has_page;
    reader->is_other_type = reply && redis_is_error(reply, "WRONGTYPE");
    for (size_t index = 0; reader->has_page && index < reply->elements; index++) {
        const redisReply *id = reply->element[index]->element[0];
        add_entry(reader, id, reply->element[index]->element[1]->element);
        if ((int64_t)index + 1 == count_per_page(reader))
            position_parse(&reader->page_end, id->str);
    }
}

static bool fetch_page(struct reader *reader, struct lane *lane)
{
    /* A mark among the events of a record is no end for the journal. */
    struct position after = {lane->fetched.offset,
                             lane == &reader->records ? INT64_MAX : lane->fetched.index};
    reader->lane = lane;
    /* Drafts have the id of their last line, which may be past the lane's. */
    const struct log_head *head = &reader->source.head;
    struct position last = lane->last;
    if (last.index)
        last.index =
            last.offset == head->place.position.offset ? head->place.position.index : INT32_MAX;
    reader->page_end = log_head_page_end(head, after, last);
    reader->has_page = reader->has_lost_page = reader->is_other_type = false;

    struct redis_command command = {0};
    struct buffer start = {0}, end = {0};
    buffer_append_byte(&start, '(');
    position_write(&start, lane->fetched);
    position_write(&end, reader->page_end);
    source_begin(&reader->source, &command, "XRANGE", lane->kind);
    redis_command_add(&command, start.data);
    redis_command_add(&command, end.data);
    redis_command_add(&command, "COUNT");
    redis_command_add_integer(&command, count_per_page(reader));
    buffer_free(&start);
    buffer_free(&end);
    reader->unanswered_count += source_send(&reader->source, &command, on_page, reader);
    if (!reader->unanswered_count || !source_check(&reader->source, on_check, reader))
        return false;
    reader->unanswered_count++;
    return true;
}

static void on_segment(void *context, struct buffer *text, const struct error *error)
{
    struct reader *reader = context;
    struct error damage;
    int64_t before = reader->records.fetched.offset;
    reader->object = NULL;
    if (text)
        take_records(reader, buffer_string(text));
    if (reader->records.fetched.offset > before)
        deliver(reader);
    else if (error || !source_damaged(&damage))
        reader->answered(reader->context, NULL, error ? error : &damage);
}

static void on_manifest(void *context, struct buffer *text, const struct error *error)
{
    struct reader *reader = context;
    struct error damage;
    reader->object = NULL;
    manifest_free(&reader->manifest);
    if (text && manifest_parse(&reader->manifest, text, reader->source.head.sealed_offset))
        deliver(reader);
    else if (error || !source_damaged(&damage))
        reader->answered(reader->context, NULL, error ? error : &damage);
}

static bool fetch_segment(struct reader *reader)
{
    const struct offsets *segments = &reader->manifest.segments;
    size_t index = offsets_count_through(segments, reader->records.fetched.offset);
    if (index == segments->count) {
        reader->object = object_read(&reader->source, OBJECT_MANIFEST, on_manifest, reader);
    } else {
        char *name = object_name(OBJECT_SEGMENT, segments->items[index]);
        reader->object = object_read(&reader->source, name, on_segment, reader);
        free(name);
    }
    return reader->object != NULL;
}

bool reader_next(struct reader *reader, struct error *error)
{
    assert(!reader_is_done(reader) && !reader->unanswered_count && !reader->object);
    struct lane *records = &reader->records;
    bool is_sent;
    if (records->lines.length || !has_more(records))
        is_sent = fetch_page(reader, &reader->events);
    else if (records->fetched.offset < reader->source.head.sealed_offset)
        is_sent = fetch_segment(reader);
    else
        is_sent = fetch_page(reader, records);
    return is_sent || store_unavailable(error);
}
