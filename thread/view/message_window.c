#include "view/message_window.h"

#include "base/limits.h"

enum {
    SNAPSHOTS_PER_WINDOW = 3
};

static size_t find_first(const struct list *messages)
{
    size_t first = messages->count, bytes = 0;
    while (first > 0 && bytes <= SNAPSHOTS_PER_WINDOW * (size_t)limits.snapshot_bytes)
        bytes += message_estimate_bytes(messages->items[--first]);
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
