/* The parts of a thread's state that grow with its age. A state that began at a checkpoint has them
 * only from there on, and gets more by core/state/checkpoint.h. A zeroed struct is empty and whole.
 */
#pragma once

#include "base/table.h"
#include "core/state/versions.h"

struct summary {
    char *through_id;
    char *text;
};

/* A message on a branch that the head has left; see core/tree/branches.h. */
struct left_message {
    struct message *message;
    char *parent_id;       /* NULL at the root */
    bool follows_unloaded; /* or if its parent is the last message that is not loaded */
    char *summary;         /* of the conversation through it, or NULL */
    int64_t left_offset;   /* of the record that moved the head, if it was the head; or 0 */
};

struct history {
    int64_t base_offset; /* of the last record that was not folded, or 0 */

    /* What the checkpoint says of the time before it. */
    struct list instructions; /* struct message: those that are not in the transcript */
    struct list recent;       /* struct message: the last before it, if any; the first is a stub */
    size_t unloaded_descendant_count;
    bool lacks_turn;       /* the latest, of which it has only the agent and the outcome */
    bool inherits_summary; /* the first of `summaries` */
    bool has_had_messages;

    struct versions versions; /* of the shared state */
    struct list summaries;    /* each takes in the one before */
    struct list outcomes;     /* struct outcome, of every turn */
    int64_t summary_offset;   /* of the last record that made one, or 0 */

    struct table left_messages;      /* by their ids */
    struct table outcome_of_message; /* by the ids of the messages that started it */
    struct table message_ids;        /* sets of all that were ever used */
    struct table call_ids;
    struct table client_call_ids;
    struct table run_ids;
    struct table run_progress; /* see history_note_run() */
    struct table deliveries;
    struct table omissions;     /* that clients have been told of */
    struct table signals;       /* by id: the id of the message that it brought, or "" */
    struct table answers;       /* by interrupt id: the answer that won, or {} */
    struct table authorships;   /* of core/feedback/authorship.h, by message id */
    struct table event_offsets; /* int64_t, by idempotency key */
};

/* A run's turn may end, and be joined by the same run again. */
void history_note_run(struct history *history, const char *run_id, bool has_ended);
bool history_run_has_ended(const struct history *history, const char *run_id);

/* The first copies its strings. */
void history_add_summary(struct history *history, const char *through_id, const char *text);
void history_drop_summary(struct history *history, size_t index);

/* For one that is in no table. Its message may be NULL. */
void history_free_left_message(void *left_message);

/* Moves all of `earlier`, which ends where this one starts, to the front. Its state brings that
 * many messages. */
void history_prepend(struct history *history, struct history *earlier, size_t message_count);

void history_free(struct history *history);
