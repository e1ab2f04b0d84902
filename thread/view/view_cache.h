/* What the readers of one state have in common, worked out and printed for the first that asks.
 *
 * The state's owner clears the cache whenever the state changes. Connections keep the shared
 * buffers that they have yet to send. */
#pragma once

#include "view/message_page.h"
#include "view/message_snapshot.h"

struct view_cache;

struct view_cache *view_cache_create(void);
void view_cache_free(struct view_cache *cache);

/* What the functions below return is borrowed until this. */
void view_cache_clear(struct view_cache *cache);

/* Whether it has messages or a state that would be costly to print again. */
bool view_cache_is_large(const struct view_cache *cache);

/* For the entry that the readers are to be given: a large event's bytes become shared ones. */
void view_cache_share_entry(struct view_cache *cache, struct entry *entry);

/* Whether the state has its whole conversation, or as much as message_window_is_full() asks. */
bool view_cache_has_conversation(struct view_cache *cache, const struct state *state);

struct message_window *view_cache_window(struct view_cache *cache, const struct state *state);

/* `form` is MESSAGE_SHOWN or MESSAGE_BLANKED. */
const struct message_snapshot *
view_cache_snapshot(struct view_cache *cache, const struct state *state, enum message_form form);

/* What json_size() gives for the shared state. */
size_t view_cache_state_bytes(struct view_cache *cache, const struct state *state);

/* A STATE_SNAPSHOT, or NULL if it would be above limits.snapshotSize. */
const struct shared_buffer *view_cache_state(struct view_cache *cache, const struct state *state);

/* The events of items_reopen(), each a struct shared_buffer. */
const struct list *view_cache_open_items(struct view_cache *cache, const struct state *state);

/* Returns NULL if message_page_write() fails. It lasts only until another page is asked for. */
const struct shared_buffer *view_cache_page(struct view_cache *cache, const struct state *state,
                                            struct message_page page);
