/* Follows a thread across turns, for EventSource.
 *
 * Events come in groups: the catch-up at some place in the log, or what follows from the entry
 * there. An event's id names its group and its number in it. A group depends only on the log, so
 * any node can make it again and leave out what the client already has. One that shows members
 * depends on their logs too, so its ids are the response's own and can never be served. */
#include <stdlib.h>

#include "base/memory.h"
#include "gateway/routes/handlers.h"

enum group_kind {
    GROUP_CATCH_UP = 'c',
    GROUP_RETURN = 'r', /* a catch-up for a client whose id could not be served */
    GROUP_ENTRY = 'e',
    GROUP_MEMBERS = 'm',
};

struct group {
    struct thread_place place;
    enum group_kind kind;
    uint64_t sent_count;
    uint64_t skip_count;
    char token[RANDOM_TOKEN_BYTES]; /* of a GROUP_MEMBERS */
};

static void write_id(struct buffer *id, const struct group *group)
{
    thread_place_write(id, &group->place);
    buffer_append(id, (char[]){'-', (char)group->kind}, 2);
    buffer_append_integer(id, (int64_t)group->sent_count);
    if (group->kind == GROUP_MEMBERS)
        buffer_format(id, "-%s", group->token);
}

static void send_event(void *context, const char *json, size_t length)
{
    static struct buffer id;
    const struct request *request = context;
    struct group *group = request->data;
    if (group->kind != GROUP_MEMBERS && view_has_members(request->view)) {
        *group = (struct group){group->place, .kind = GROUP_MEMBERS};
        random_token(group->token);
    }
    if (++group->sent_count <= group->skip_count)
        return;
    write_id(&id, group);
    http_stream_send(request->exchange, id.data, json, length);
    buffer_truncate(&id, 0);
}

static bool parse_id(struct group *group, const char *id)
{
    const char *rest = id ? thread_place_parse(&group->place, id) : NULL;
    if (!rest || rest[0] != '-' || !rest[1])
        return false;
    char *end;
    group->kind = (enum group_kind)rest[1];
    group->skip_count = strtoull(rest + 2, &end, 10);
    return group->skip_count > 0 && !*end &&
           (group->kind == GROUP_CATCH_UP || group->kind == GROUP_RETURN ||
            group->kind == GROUP_ENTRY);
}

static void on_seen(struct request *request, const struct thread_reading *reading)
{
    struct group *group = request->data;
    if (!reading->resumed)
        *group =
            (struct group){*reading->place, .kind = group->kind ? GROUP_RETURN : GROUP_CATCH_UP};
    request_open_stream(request, send_event);
    view_use_cache(request->view, reading->cache);
    if (group->kind != GROUP_ENTRY)
        view_start_watch(request->view, reading->state, group->kind == GROUP_RETURN);
    else if (group->place.position.index == 0)
        view_follow_record(request->view, reading->state);
}

static void on_entry(struct request *request, const struct thread_reading *reading,
                     const struct entry *entry)
{
    struct group *group = request->data;
    *group = (struct group){*reading->place, .kind = GROUP_ENTRY};
    view_use_cache(request->view, reading->cache);
    view_follow(request->view, reading->state, entry);
}

/* A crowd is given the same delta one after another, so its frame is kept. */
static void on_delta(void *exchange, const struct bare_delta *delta)
{
    static struct group group = {.kind = GROUP_ENTRY, .sent_count = 1};
    static struct buffer frame;
    if (!thread_place_equal(&group.place, delta->place)) {
        group.place = *delta->place;
        buffer_truncate(&frame, 0);
        buffer_append_string(&frame, "id: ");
        write_id(&frame, &group);
        buffer_append_string(&frame, "\ndata: ");
        buffer_append(&frame, delta->json, delta->json_length);
        buffer_append_string(&frame, "\n\n");
    }
    http_stream_send_framed(exchange, frame.data, frame.length);
}

void handle_events(struct request *request)
{
    static const struct request_steps steps = {request_has_conversation, .seen = on_seen,
                                               .entry = on_entry, .delta = on_delta};
    struct group *group = memory_allocate(sizeof *group);
    request->data = group;
    bool resumes = parse_id(group, input_last_event_id(request));
    request_open_thread(request, NULL, resumes ? &group->place : NULL, &steps);
}
