/* Turns a thread's log into the AI SDK's stream of one answer, for one response. */
#pragma once

#include "core/signal/verdict.h"
#include "view/chat/chat_input.h"
#include "view/view.h"

enum chat_progress {
    CHAT_GOES_ON,
    CHAT_ENDED,
    CHAT_NEEDS_RESUME, /* the connection must break, as only then does a client start again */
};

struct chat_view;

/* Borrows `input` for the call. Without one it replays the latest answer, for a client that
 * resumes. The sink is given each chunk, and the `[DONE]` that follows the last. */
struct chat_view *chat_view_create(const struct chat_input *input, bool is_version_7,
                                   view_sink *sink, void *context);
void chat_view_free(struct chat_view *view);

/* Whether the state has all of its latest answer, and whether there is one. */
bool chat_view_has_enough(const struct state *state);
bool chat_view_has_answer(const struct state *state);

/* `verdict` is NULL for a replay. After any result but CHAT_GOES_ON the view can only be freed. */
enum chat_progress chat_view_start(struct chat_view *view, const struct state *state,
                                   const struct verdict *verdict);

/* For the entry that `state` has just taken in. */
enum chat_progress chat_view_follow(struct chat_view *view, const struct state *state,
                                    const struct entry *entry);

/* Whether such a delta would only add to the part that the client was last sent. Then the texts of
 * it and of those like it may be given in place of their entries, until the next entry. */
bool chat_view_can_continue(const struct chat_view *view, const struct event *delta);
void chat_view_continue(struct chat_view *view, const char *text, size_t length);
