/* One watch of a mirror, and how far it has come. Nothing outside this folder includes it. */
#pragma once

#include "log/head.h"
#include "node/mirror/mirror.h"

enum watch_stage {
    WATCH_NEW,     /* it needs a head that has not been asked for */
    WATCH_ASKING,  /* that head is on its way */
    WATCH_LOADING, /* it waits for the copy to come that far, and for the history that it needs */
    WATCH_FOLLOWING,
    WATCH_ENDED, /* and is freed when no loop is passing over it */
};

struct mirror_watch {
    struct mirror *mirror;
    struct mirror_listener listener;
    const struct sender *sender;
    const struct signal *signal;
    enum watch_stage stage;
    bool resumes; /* for as long as that seems possible */
    struct thread_place resume;
    bool has_history; /* that it needs to become ready */
    struct thread_reading reading;
};

/* Takes the head that the watch was waiting for, and fails it if the thread is another's. */
void watch_take_head(struct mirror_watch *watch, const struct log_head *head);

bool watch_has_enough(const struct mirror_watch *watch, const struct state *state);

/* The rest are for a mirror's list of watches. */
struct mirror_watch *watches_find(const struct list *watches, enum watch_stage stage);
void watches_move_on(const struct list *watches, enum watch_stage from, enum watch_stage to);
void watches_fail(const struct list *watches, enum watch_stage first, enum watch_stage last,
                  const struct error *error);

/* Of those that wait to resume, the earliest place; or NULL. */
const struct thread_place *watches_first_resume(const struct list *watches);

/* Those that wait to resume at this place start afresh instead. */
void watches_give_up_resume(const struct list *watches, struct thread_place place);

/* Frees those that have ended, and takes out those that have gone to another mirror. */
void watches_tidy(struct list *watches, const struct mirror *mirror);
