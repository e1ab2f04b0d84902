/* The one growable run of bytes. A zeroed struct is an empty buffer, and the bytes are always
 * followed by a NUL. Appending cannot fail; whoever takes bytes from outside enforces the bound. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct buffer {
    char *data; /* NULL until the first append */
    size_t length;
    size_t capacity;
};

/* Makes room for that many more bytes, so that the contents need not move until then. */
void buffer_reserve(struct buffer *buffer, size_t extra);

void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
void buffer_append_string(struct buffer *buffer, const char *string);
void buffer_append_byte(struct buffer *buffer, char byte);
void buffer_append_integer(struct buffer *buffer, int64_t value);
void buffer_append_hexadecimal(struct buffer *buffer, uint64_t value);
void buffer_format(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Appends `source` and leaves it empty. Nothing is copied to a buffer that is empty. */
void buffer_move(struct buffer *buffer, struct buffer *source);

/* The contents, never NULL, valid until the buffer changes. */
const char *buffer_string(const struct buffer *buffer);

/* Keeps the first `length` bytes, and the allocation. */
void buffer_truncate(struct buffer *buffer, size_t length);

/* Drops the first `length` bytes. */
void buffer_consume(struct buffer *buffer, size_t length);

/* Hands the contents to the caller, who frees them, and leaves the buffer empty. */
char *buffer_take(struct buffer *buffer);

/* Frees the contents and leaves the buffer empty. */
void buffer_free(struct buffer *buffer);
