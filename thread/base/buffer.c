#include "base/buffer.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

static void reserve(struct buffer *buffer, size_t extra)
{
    size_t needed = buffer->length + extra + 1;
    if (buffer->data && needed <= buffer->capacity)
        return;
    /* The few bytes that follow a large value must not make it move. */
    buffer->capacity = MAX(buffer->capacity * 2, needed + needed / 16 + 32);
    buffer->data = memory_resize(buffer->data, buffer->capacity);
}

void buffer_reserve(struct buffer *buffer, size_t extra)
{
    reserve(buffer, extra);
    buffer->data[buffer->length] = '\0';
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
    reserve(buffer, length);
    if (length)
        memcpy(buffer->data + buffer->length, bytes, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void buffer_append_string(struct buffer *buffer, const char *string)
{
    buffer_append(buffer, string, strlen(string));
}

void buffer_append_byte(struct buffer *buffer, char byte)
{
    reserve(buffer, 1);
    buffer->data[buffer->length++] = byte;
    buffer->data[buffer->length] = '\0';
}

static inline void append_digits(struct buffer *buffer, uint64_t value, unsigned base)
{
    char digits[20];
    char *first = digits + sizeof digits;
    do
        *--first = "0123456789abcdef"[value % base];
    while (value /= base);
    buffer_append(buffer, first, (size_t)(digits + sizeof digits - first));
}

void buffer_append_integer(struct buffer *buffer, int64_t value)
{
    if (value < 0)
        buffer_append_byte(buffer, '-');
    append_digits(buffer, value < 0 ? -(uint64_t)value : (uint64_t)value, 10);
}

void buffer_append_hexadecimal(struct buffer *buffer, uint64_t value)
{
    append_digits(buffer, value, 16);
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    for (size_t needed = strlen(format);;) {
        reserve(buffer, needed);
        size_t room = buffer->capacity - buffer->length;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(buffer->data + buffer->length, room, format, arguments);
        va_end(arguments);
        assert(length >= 0);
        needed = (size_t)length;
        if (needed < room) {
            buffer->length += needed;
            return;
        }
    }
}

void buffer_move(struct buffer *buffer, struct buffer *source)
{
    if (buffer->length) {
        buffer_append(buffer, source->data, source->length);
        buffer_free(source);
        return;
    }
    buffer_free(buffer);
    *buffer = *source;
    *source = (struct buffer){0};
}

const char *buffer_string(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
    assert(length <= buffer->length);
    buffer->length = length;
    if (buffer->data)
        buffer->data[length] = '\0';
}

void buffer_consume(struct buffer *buffer, size_t length)
{
    assert(length <= buffer->length);
    if (length)
        memmove(buffer->data, buffer->data + length, buffer->length - length);
    buffer_truncate(buffer, buffer->length - length);
}

char *buffer_take(struct buffer *buffer)
{
    char *data = buffer->data ? buffer->data : memory_allocate(1);
    *buffer = (struct buffer){0};
    return data;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
