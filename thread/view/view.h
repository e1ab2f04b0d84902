/* Turns a thread's log into valid AG-UI runs for one response. Whatever its client held before, it
 * holds the thread's messages and state when a run ends. */
#pragma once

#include "core/signal/signal.h"
#include "core/signal/verdict.h"
#include "core/state/state.h"
#include "view/member_view.h"
#include "view/view_cache.h"

/* `json` is one event, borrowed for the call. Keep a large one with shared_buffer_copy(). */
typedef void view_sink(void *context, const char *json, size_t length);

struct view;

struct view *view_create(const char *thread_id, view_sink *sink, void *context);
void view_free(struct view *view);

/* The cache of the state, through which it shares its work with other readers. Give it before
 * anything is sent, and again with each entry, as it may be another. */
void view_use_cache(struct view *view, struct view_cache *cache);

/* From now on a larger event goes without its raw data, and the client is told so once. Raw events
 * may repeat a whole conversation dozens of times, which would cost a slow client its run. */
void view_limit_raw(struct view *view, size_t event_bytes_max);

/* Makes it show the members of a turn as they work. Call it before anything is sent. */
void view_watch_members(struct view *view, struct member_view_watcher watcher);

/* Starts the one run that answers `request`, and catches its client up. Returns true if that run
 * has also ended, because the thread is at rest. */
bool view_start_run(struct view *view, const struct state *state, const struct signal *request,
                    const struct verdict *verdict);

/* Starts a sequence of runs, one for each time that the thread is awake, with one that catches up.
 * A client that `holds_messages` may have them in any order. Nothing else affects what it sends. */
void view_start_watch(struct view *view, const struct state *state, bool holds_messages);

/* Both send what follows from the entry that `state` has just taken in; for a record, the state
 * alone decides that. They return true if a run has ended. */
bool view_follow(struct view *view, const struct state *state, const struct entry *entry);
bool view_follow_record(struct view *view, const struct state *state);

/* For what the watcher sees; see member_view_follow(). The thread's own state must still be there.
 */
void view_follow_member(struct view *view, const char *thread_id, const struct state *state,
                        const struct entry *entry);

/* While it does, what it sends depends on more than the thread's own log. */
bool view_has_members(const struct view *view);
