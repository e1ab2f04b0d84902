/* The watches that share one copy of a thread. Each is given a head, the history that it needs, and
 * then every entry. Nothing outside this folder includes it. */
#pragma once

#include "node/mirror/mirror.h"
#include "node/mirror/tracker.h"

enum watch_stage {
    WATCH_NEW,     /* it needs a head that has not been asked for */
    WATCH_ASKING,  /* that head is on its way */
    WATCH_LOADING, /* it waits for the copy to come that far, and for the history that it needs */
    WATCH_FOLLOWING,
    WATCH_ENDED, /* and is freed when no loop is passing over it */
};

struct mirror_watch {
    struct audience *audience;
    struct mirror_listener listener;
    const struct sender *sender;
    const struct signal *signal;
    enum watch_stage stage;
    bool is_provisional;
    bool resumes; /* for as long as that seems possible */
    struct thread_place resume;
    bool has_history; /* that it needs to become ready */
    struct thread_reading reading;
};

/* It starts zeroed but for the first member. Watches' callbacks run inside most functions here. */
struct audience {
    void (*wake)(struct audience *audience, uint64_t delay_ms); /* asks for audience_serve() */
    bool is_replay; /* so no entry is applied beyond a place where a watch waits to resume */
    struct list watches;
    struct tracker *tracker;
    struct view_cache *cache;
    struct bypass *bypass; /* or NULL. It must be closed before anything here is used */

    struct backfill *backfill;
    struct mirror_watch *needy; /* whom that is for, or NULL if it is for the next entry */
    bool lacks_history;         /* for the next entry, or may, since the conversation was rewound */
};

/* Closing fails the watches that remain, as the gateway is then stopping. */
void audience_open(struct audience *audience, struct node *node, const char *thread_id);
void audience_close(struct audience *audience);

/* The audience that the watch was in, if any, must be tidied at once. That takes out those that
 * have gone, and frees those that have ended. */
void audience_add(struct audience *audience, struct mirror_watch *watch);
void audience_tidy(struct audience *audience);

bool audience_has(const struct audience *audience, enum watch_stage stage);

/* Of those that wait to resume, the earliest place; or NULL. */
const struct thread_place *audience_first_resume(const struct audience *audience);

/* These two are for one whose tracker is not busy and that has no backfill. The first asks for a
 * head. The second loads the copy if it is wanted, gives out entries and makes watches ready, for a
 * few milliseconds at most. It returns true if that is all done. */
void audience_refresh(struct audience *audience);
bool audience_serve(struct audience *audience);
