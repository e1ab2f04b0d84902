#include "base/shared_buffer.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/table.h"

enum {
    KEY_PREFIX_BYTES = 256
};

struct shared_buffer {
    struct buffer bytes;
    size_t reference_count;
    char *key;             /* NULL for a small one */
    _Atomic uint64_t hash; /* 0 until it is asked for */
};

/* By length and first bytes, which spares hashing megabytes. Of those that differ only further on,
 * the newest is found. */
static struct table large_buffers;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for that, and every count */

static char *make_key(const char *bytes, size_t length)
{
    return length < SHARED_BUFFER_LARGE_BYTES
               ? NULL
               : memory_format("%zu %.*s", length, KEY_PREFIX_BYTES, bytes);
}

static struct shared_buffer *find_equal(const char *bytes, size_t length)
{
    char *key = make_key(bytes, length);
    if (!key)
        return NULL;
    pthread_mutex_lock(&lock);
    struct shared_buffer *shared = table_get(&large_buffers, key);
    if (shared)
        shared->reference_count++;
    pthread_mutex_unlock(&lock);
    free(key);
    if (!shared || shared->bytes.data == bytes || memcmp(shared->bytes.data, bytes, length) == 0)
        return shared;
    shared_buffer_release(shared);
    return NULL;
}

static struct shared_buffer *create(struct buffer bytes)
{
    struct shared_buffer *shared = memory_allocate(sizeof *shared);
    *shared = (struct shared_buffer){bytes, 1, .key = make_key(bytes.data, bytes.length)};
    pthread_mutex_lock(&lock);
    if (shared->key)
        table_put(&large_buffers, shared->key, shared);
    pthread_mutex_unlock(&lock);
    return shared;
}

struct shared_buffer *shared_buffer_take(struct buffer *buffer)
{
    struct shared_buffer *shared = find_equal(buffer->data, buffer->length);
    if (shared)
        buffer_free(buffer);
    else
        shared = create(*buffer);
    *buffer = (struct buffer){0};
    return shared;
}

struct shared_buffer *shared_buffer_copy(const char *bytes, size_t length)
{
    struct shared_buffer *shared = find_equal(bytes, length);
    if (shared)
        return shared;
    struct buffer copy = {0};
    buffer_append(&copy, bytes, length);
    return create(copy);
}

struct shared_buffer *shared_buffer_retain(struct shared_buffer *shared)
{
    pthread_mutex_lock(&lock);
    shared->reference_count++;
    pthread_mutex_unlock(&lock);
    return shared;
}

void shared_buffer_release(struct shared_buffer *shared)
{
    if (!shared)
        return;
    pthread_mutex_lock(&lock);
    bool is_last = --shared->reference_count == 0;
    if (is_last && shared->key && table_get(&large_buffers, shared->key) == shared)
        table_remove(&large_buffers, shared->key);
    pthread_mutex_unlock(&lock);
    if (!is_last)
        return;
    free(shared->key);
    buffer_free(&shared->bytes);
    free(shared);
}

const char *shared_buffer_data(const struct shared_buffer *shared)
{
    return buffer_string(&shared->bytes);
}

size_t shared_buffer_length(const struct shared_buffer *shared)
{
    return shared->bytes.length;
}

uint64_t shared_buffer_hash(struct shared_buffer *shared)
{
    if (!shared->hash)
        shared->hash = hash_long_text(shared->bytes.data, shared->bytes.length);
    return shared->hash;
}

size_t shared_buffer_list_length(const struct list *list)
{
    size_t length = 0;
    LIST_EACH (const struct shared_buffer, shared, list)
        length += shared->bytes.length;
    return length;
}

void shared_buffer_list_free(struct list *list)
{
    LIST_EACH (struct shared_buffer, shared, list)
        shared_buffer_release(shared);
    list_free(list);
}
