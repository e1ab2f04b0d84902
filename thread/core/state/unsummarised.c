#include "core/state/unsummarised.h"

#include "base/text.h"

static const char *last_summarised_id(const struct state *state)
{
    const struct summary *summary = list_last(&state->history.summaries);
    return summary ? summary->through_id : NULL;
}

/* Returns 0 if the summary does not end there. */
static size_t first_recent_index(const struct state *state)
{
    const struct list *recent = &state->history.recent;
    for (size_t index = 0; index < recent->count; index++) {
        const struct message *message = recent->items[index];
        if (text_equal(message->id, last_summarised_id(state)))
            return index + 1;
    }
    return 0;
}

bool unsummarised_are_known(const struct state *state)
{
    return !state->transcript.unloaded_count ||
           transcript_find(&state->transcript, last_summarised_id(state)) ||
           first_recent_index(state);
}

size_t unsummarised_first_position(const struct state *state)
{
    const struct message *last = transcript_find(&state->transcript, last_summarised_id(state));
    return last ? list_index(&state->transcript.messages, last) + 1 : 0;
}

static void append_from(struct list *messages, const struct list *source, size_t index)
{
    for (; index < source->count; index++)
        list_append(messages, source->items[index]);
}

const struct summary *unsummarised_list(const struct state *state, struct list *messages)
{
    size_t position = unsummarised_first_position(state);
    size_t recent_index = position ? 0 : first_recent_index(state);
    if (recent_index)
        append_from(messages, &state->history.recent, recent_index);
    append_from(messages, &state->transcript.messages, position);
    return position || recent_index ? list_last(&state->history.summaries) : NULL;
}

size_t unsummarised_index(const struct state *state, const struct list *messages, size_t position)
{
    size_t later_count = state->transcript.messages.count - position;
    return later_count <= messages->count ? messages->count - later_count : SIZE_MAX;
}
