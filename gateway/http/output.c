#include "gateway/http/output.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/shared_buffer.h"

/* Room for a chunk's size, which is filled in when the chunk ends. */
#define BLANK_SIZE "0000\r\n"
#define LAST_CHUNK "0\r\n\r\n"

enum {
    CHUNK_BYTES_MAX = 0xffff,
    PARTS_PER_WRITE_MAX = 64,

    /* An empty tail of this size is kept, so that a token needs no allocation. */
    KEPT_TAIL_BYTES_MAX = 512,
};

static void append_to_tail(struct http_output *output, const char *bytes, size_t length)
{
    buffer_append(&output->tail, bytes, length);
    output->length += length;
}

static void end_chunk(struct http_output *output)
{
    if (!output->chunk_bytes)
        return;
    char *digit = output->tail.data + output->tail.length - output->chunk_bytes - strlen("\r\n");
    for (; output->chunk_bytes; output->chunk_bytes /= 16)
        *--digit = "0123456789abcdef"[output->chunk_bytes % 16];
    append_to_tail(output, "\r\n", strlen("\r\n"));
}

static void append_piece(struct http_output *output, const char *bytes, size_t length)
{
    end_chunk(output);
    size_t tail_bytes = output->tail.length;
    if (output->is_chunked)
        buffer_format(&output->tail, "%zx\r\n", length);
    output->length += output->tail.length - tail_bytes + length;
    list_append(&output->pieces, shared_buffer_take(&output->tail));
    list_append(&output->pieces, shared_buffer_copy(bytes, length));
    if (output->is_chunked)
        append_to_tail(output, "\r\n", strlen("\r\n"));
}

void http_output_append(struct http_output *output, const char *bytes, size_t length)
{
    if (length >= SHARED_BUFFER_LARGE_BYTES) {
        append_piece(output, bytes, length);
        return;
    }
    if (output->is_chunked && length) {
        if (output->chunk_bytes + length > CHUNK_BYTES_MAX)
            end_chunk(output);
        if (!output->chunk_bytes)
            append_to_tail(output, BLANK_SIZE, strlen(BLANK_SIZE));
        output->chunk_bytes += length;
    }
    append_to_tail(output, bytes, length);
}

void http_output_end(struct http_output *output)
{
    end_chunk(output);
    if (output->is_chunked)
        append_to_tail(output, LAST_CHUNK, strlen(LAST_CHUNK));
}

/* Returns how many bytes the message has been given. */
static size_t gather(const struct http_output *output, struct msghdr *message, size_t bytes_max)
{
    size_t total = 0, skipped = output->sent_bytes;
    for (size_t index = 0;
         index <= output->pieces.count && index < PARTS_PER_WRITE_MAX && total < bytes_max;
         index++) {
        const struct shared_buffer *piece = list_at(&output->pieces, index);
        const char *bytes = piece ? shared_buffer_data(piece) : buffer_string(&output->tail);
        size_t length = piece ? shared_buffer_length(piece) : output->tail.length;
        length = MIN(length - skipped, bytes_max - total);
        message->msg_iov[message->msg_iovlen++] = (struct iovec){(char *)bytes + skipped, length};
        total += length;
        skipped = 0;
    }
    return total;
}

static void drop(struct http_output *output, size_t length)
{
    output->length -= length;
    output->sent_bytes += length;
    while (output->pieces.count &&
           output->sent_bytes >= shared_buffer_length(output->pieces.items[0])) {
        output->sent_bytes -= shared_buffer_length(output->pieces.items[0]);
        shared_buffer_release(list_remove_at(&output->pieces, 0));
    }

    /* Only once half of it has gone, or a long tail would be moved for each write. */
    if (!output->pieces.count && output->sent_bytes >= output->length) {
        buffer_consume(&output->tail, output->sent_bytes);
        output->sent_bytes = 0;
    }
    if (!output->length && output->tail.capacity > KEPT_TAIL_BYTES_MAX)
        buffer_free(&output->tail);
}

enum http_output_result http_output_write(struct http_output *output, int fd, size_t bytes_max)
{
    end_chunk(output);
    struct iovec parts[PARTS_PER_WRITE_MAX];
    struct msghdr message = {.msg_iov = parts};
    size_t offered = gather(output, &message, bytes_max);
    int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
    ssize_t sent = message.msg_iovlen == 1 ? send(fd, parts[0].iov_base, offered, flags)
                                           : sendmsg(fd, &message, flags);
    if (sent < 0)
        return errno == EAGAIN ? HTTP_OUTPUT_BLOCKED : HTTP_OUTPUT_FAILED;
    drop(output, (size_t)sent);
    return (size_t)sent < offered ? HTTP_OUTPUT_BLOCKED : HTTP_OUTPUT_TAKEN;
}

void http_output_free(struct http_output *output)
{
    shared_buffer_list_free(&output->pieces);
    buffer_free(&output->tail);
}
