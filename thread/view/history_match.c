#include "view/history_match.h"

#include "base/text.h"

/* A snapshot keeps the ids that it knows where they are and appends the others, so those that the
 * client has must be the thread's first ones, in order. */
enum history_match history_match_of(const struct list *held, const struct state *state)
{
    struct list messages = {0};
    state_list_messages(state, &messages);
    enum history_match match = held->count == messages.count ? MATCH_EQUAL : MATCH_IN_ORDER;
    size_t index = 0;
    LIST_EACH (const struct message, message, held) {
        const struct message *expected = list_at(&messages, index);
        if (expected && text_equal(expected->id, message->id)) {
            index++;
            /* A client moves its own results behind their calls in a request, but in its own list
             * only when it gets a snapshot. */
            bool is_own_result =
                message->tool_call_id &&
                (state->history.outcomes.count == 0 ||
                 table_get(&state->history.client_call_ids, message->tool_call_id));
            if (match == MATCH_EQUAL && (is_own_result || !message_equal(message, expected)))
                match = MATCH_IN_ORDER;
        } else if (transcript_find(&state->transcript, message->id) ||
                   state_find_queued(state, message->id)) {
            match = MATCH_DISORDERED;
            break;
        } else {
            match = MATCH_IN_ORDER;
        }
    }
    list_free(&messages);
    return match;
}
