/* One UI message as its client holds it, and the chunks that lead from there to an answer.
 *
 * Chunks can only add. Version 7 of the SDK can also drop the last step, and beyond that a client
 * has to start the message again, which it does when it resumes. */
#pragma once

#include "view/chat/chat_answer.h"
#include "view/view.h"

struct chat_reply_settings {
    view_sink *sink;
    void *context;
    bool is_version_7;
};

struct chat_reply;

/* Takes `chunk` over. */
void chat_send(const struct chat_reply_settings *settings, cJSON *chunk);

/* `held` is the message that the client adds to, or NULL if it starts one with this id. */
struct chat_reply *chat_reply_create(struct chat_reply_settings settings, const cJSON *held,
                                     const char *id);
void chat_reply_free(struct chat_reply *reply); /* takes NULL */

/* Shows an answer that has no part yet as the history does. Otherwise it begins with its first. */
void chat_reply_begin(struct chat_reply *reply, const struct chat_answer *answer);

/* Returns false if the client holds something that it cannot be made to drop. What the thread waits
 * for is asked only once it rests. A result that was sent is looked at again only if `rechecks`. */
bool chat_reply_show(struct chat_reply *reply, const struct chat_answer *answer,
                     const struct state *state, bool rechecks);

/* The same for a delta, at a cost that does not grow with the answer, if it continues the last part
 * and that is open. */
bool chat_reply_can_continue(const struct chat_reply *reply, const struct event *delta);
void chat_reply_continue(struct chat_reply *reply, const char *text, size_t length);

/* Completes the message, short of `finish`. */
void chat_reply_end(struct chat_reply *reply, const struct chat_answer *answer);
