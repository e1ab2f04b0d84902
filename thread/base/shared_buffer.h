/* Bytes that never change, and that last until their last reference is released.
 *
 * Large ones with the same bytes are one: making another gives a reference to the one that is
 * there, so many connections that are sent the same snapshot hold one copy, whoever made it. Any
 * thread may make and release them. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"

enum {
    SHARED_BUFFER_LARGE_BYTES = 16 * 1024 /* anything less is cheaper to copy */
};

struct shared_buffer;

/* Each returns a reference. Taking leaves `buffer` empty. Copying costs nothing if the bytes are
 * those of a large shared buffer. */
struct shared_buffer *shared_buffer_take(struct buffer *buffer);
struct shared_buffer *shared_buffer_copy(const char *bytes, size_t length);
struct shared_buffer *shared_buffer_retain(struct shared_buffer *shared);

/* Takes NULL. */
void shared_buffer_release(struct shared_buffer *shared);

/* Valid while a reference is held. A NUL follows the bytes. */
const char *shared_buffer_data(const struct shared_buffer *shared);
size_t shared_buffer_length(const struct shared_buffer *shared);

/* Its hash_long_text(), worked out once. */
uint64_t shared_buffer_hash(struct shared_buffer *shared);

/* For a list of references. Freeing releases them, and leaves it empty. */
size_t shared_buffer_list_length(const struct list *list);
void shared_buffer_list_free(struct list *list);
