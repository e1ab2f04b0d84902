/* A MESSAGES_SNAPSHOT within limits.snapshotSize, printed for any number of readers. What does not
 * fit is left out: first large parts, oldest first, and then the oldest messages. */
#pragma once

#include "base/shared_buffer.h"
#include "view/message_window.h"

/* It owns what it points to. */
struct message_snapshot {
    struct shared_buffer *event;
    cJSON *notices; /* an array of those that say what was left out */
    bool has_reasoning;
    bool has_activity;
};

struct message_snapshot *message_snapshot_create(const struct message_window *window,
                                                 enum message_form form);
void message_snapshot_free(struct message_snapshot *snapshot); /* takes NULL */

/* Appends the event that goes first when a client has messages in the wrong order. */
void message_snapshot_write_clearing(struct buffer *output,
                                     const struct message_snapshot *snapshot);
