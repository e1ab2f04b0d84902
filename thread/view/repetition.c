#include "view/repetition.h"

#include "agui/snapshot.h"

enum {
    /* A smaller snapshot costs little, and some programs listen for nothing else. */
    SPARED_BYTES_MIN = 256 * 1024
};

static size_t count_messages(const struct state *state)
{
    return state->transcript.unloaded_count + state->transcript.messages.count;
}

void repetition_start(struct repetition *repetition, const struct state *state)
{
    *repetition = (struct repetition){.may_spare = true, .message_count = count_messages(state)};
}

/* Outside an attempt, a snapshot only tells what a record has done, and its patch is not that. */
bool repetition_patches_state(const struct repetition *repetition, struct view_cache *cache,
                              const struct state *state, const struct event *event)
{
    if (!repetition->may_spare || !repetition->holds_state || !state->transcript.draft.open)
        return false;
    const cJSON *patch = snapshot_patch_for_clients(event);
    size_t state_bytes = view_cache_state_bytes(cache, state);
    return patch && state_bytes >= SPARED_BYTES_MIN && json_size(patch) <= state_bytes / 2;
}

static bool is_large(const struct list *messages)
{
    size_t bytes = 0;
    for (size_t index = messages->count; index > 0 && bytes < SPARED_BYTES_MIN;)
        bytes += message_estimate_bytes(messages->items[--index]);
    return bytes >= SPARED_BYTES_MIN;
}

/* The client then gets what it would from an agent that had not sent the snapshot. */
bool repetition_spares_messages(const struct repetition *repetition, const struct state *state,
                                const struct event *event)
{
    return repetition->may_spare && snapshot_keeps_messages(event, repetition->message_count) &&
           is_large(&state->transcript.messages);
}

/* Those that come between the start of a response and its agent's events. */
static bool leaves_state_alone(enum record_type type)
{
    return type == RECORD_SIGNAL_ACCEPTED || type == RECORD_MESSAGES_QUEUED ||
           type == RECORD_TURN_STARTED || type == RECORD_MODEL_STARTED ||
           type == RECORD_ANSWERS_DELIVERED;
}

void repetition_follow(struct repetition *repetition, const struct state *state,
                       const struct entry *entry)
{
    repetition->message_count = count_messages(state);
    if (entry->kind == ENTRY_RECORD && !leaves_state_alone(entry->record.type))
        repetition->holds_state = false;
}
