/* Keeps a copy of a thread in step with its log. Published batches do that; it reads when one is
 * missing. Entries wait here, checked against the log's digest, until its user applies them. */
#pragma once

#include "log/segment/source.h"
#include "node/copy/copy.h"
#include "node/internal.h"

struct tracker;

/* No callback runs inside a function of this module but tracker_tell(), and none may free it. */
struct tracker_listener {
    /* The answer to tracker_refresh(). Without a copy, nothing more happens until tracker_load().
     */
    void (*described)(void *context, const struct log_head *head, bool is_held);

    /* Redis has published a batch, which the listener is to pass on to tracker_tell(). */
    void (*published)(void *context, const struct thread_place *from, const char *lines);

    void (*received)(void *context); /* entries */
    void (*changed)(void *context);  /* anything else */

    /* A refresh or a load has failed, with an error of log/segment/source.h. If `is_lost`, the log
     * does not go on from the copy or from the place to load at, and the copy must be dropped. */
    void (*failed)(void *context, const struct error *error, bool is_lost);

    void *context;
};

struct tracker *tracker_create(struct node *node, const char *thread_id,
                               struct tracker_listener listener);
void tracker_free(struct tracker *tracker); /* its copy goes to the cache */

/* NULL until it is loaded. */
struct thread_copy *tracker_copy(const struct tracker *tracker);
void tracker_drop_copy(struct tracker *tracker);

/* As of the last refresh. */
const struct source *tracker_source(const struct tracker *tracker);

/* It hears of other nodes' batches only once it has subscribed, which may be repeated. Until Redis
 * has confirmed that, it is `subscribing`, and a head would be out of date unnoticed. */
void tracker_subscribe(struct tracker *tracker);
bool tracker_is_subscribing(const struct tracker *tracker);
bool tracker_is_listening(const struct tracker *tracker);

bool tracker_is_busy(const struct tracker *tracker);

/* Whether it knows of a reason to refresh. Having heard of no batch since the last poll is one. */
bool tracker_is_behind(const struct tracker *tracker);
void tracker_poll(struct tracker *tracker);

/* These two are for a tracker that is not busy, and return false while Redis is away. A load is at
 * the last head, or at an earlier `place`, and then all entries after that follow. */
bool tracker_refresh(struct tracker *tracker);
bool tracker_load(struct tracker *tracker, const struct thread_place *place, bool uses_cache);

/* Gives it a batch that this node has stored. */
void tracker_tell(struct tracker *tracker, const struct thread_place *from, const char *lines);

/* The first parses the next entry, for the caller to free its JSON. The second applies that, and it
 * stays valid until the tracker next changes. Both return false if the log is damaged. */
bool tracker_has_entry(const struct tracker *tracker);
bool tracker_peek(const struct tracker *tracker, struct entry *entry);
bool tracker_apply(struct tracker *tracker, const struct entry *entry);

/* Moves a copy that has no entries left past deltas that it was not told, which add up to `delta`.
 * `cursor_line` is that of the last cursor among them, or NULL. */
void tracker_skip(struct tracker *tracker, const struct event *delta, const char *cursor_line,
                  const struct thread_place *place);

/* Frees the entries that have been applied. */
void tracker_tidy(struct tracker *tracker);
