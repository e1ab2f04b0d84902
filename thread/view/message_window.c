#include "view/message_window.h"

#include "agui/placeholder.h"
#include "base/limits.h"

enum {
    SNAPSHOTS_PER_WINDOW_MAX = 16
};

static size_t count_large_part_bytes(const struct message *message)
{
    size_t bytes = 0;
    JSON_EACH (part, message->parts) {
        size_t part_bytes = json_estimate_bytes(part);
        bytes += part_bytes >= PLACEHOLDER_PART_BYTES_MIN ? part_bytes : 0;
    }
    return bytes;
}

static size_t find_first(const struct list *messages)
{
    size_t first = messages->count, bytes = 0, large_bytes = 0;
    size_t snapshot_bytes = (size_t)limits.snapshot_bytes;
    while (first > 0 && bytes <= large_bytes + snapshot_bytes &&
           bytes <= SNAPSHOTS_PER_WINDOW_MAX * snapshot_bytes) {
        const struct message *message = messages->items[--first];
        bytes += message_estimate_bytes(message);
        large_bytes += count_large_part_bytes(message);
    }
    return first;
}

bool message_window_is_full(const struct list *messages)
{
    return find_first(messages) > 0;
}

void message_window_open(struct message_window *window, const struct state *state,
                         const struct list *members)
{
    struct list all = {0};
    state_list_messages(state, &all);
    for (size_t index = 0; members && index < members->count; index++)
        list_append(&all, members->items[index]);

    size_t first = find_first(&all);
    *window = (struct message_window){.has_earlier = first > 0 || state->transcript.unloaded_count};
    for (struct message *message; (message = list_at(&all, first)); first++) {
        list_append(&window->messages, message);
        window->roles |= 1U << message->role;
    }
    list_free(&all);
}

void message_window_close(struct message_window *window)
{
    list_free(&window->messages);
    table_free(&window->ids);
}

bool message_window_has_role(const struct message_window *window, enum message_role role)
{
    return window->roles & (1U << role);
}

bool message_window_has_id(struct message_window *window, const char *id)
{
    if (window->ids.count == 0) {
        LIST_EACH (const struct message, message, &window->messages)
            table_add(&window->ids, message->id);
    }
    return table_get(&window->ids, id) != NULL;
}
