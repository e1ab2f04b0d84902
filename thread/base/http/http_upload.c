#include "base/http/http_upload.h"

#include <string.h>
#include <sys/param.h>

#include "base/shared_buffer.h"

static size_t on_read(char *room, size_t size, size_t count, void *context)
{
    struct http_upload *upload = context;
    size_t capacity = size * count, filled = 0;
    for (const struct shared_buffer *piece;
         filled < capacity && (piece = list_at(upload->pieces, upload->index));) {
        size_t length = MIN(shared_buffer_length(piece) - upload->sent_bytes, capacity - filled);
        memcpy(room + filled, shared_buffer_data(piece) + upload->sent_bytes, length);
        filled += length;
        upload->sent_bytes += length;
        if (upload->sent_bytes == shared_buffer_length(piece))
            *upload = (struct http_upload){upload->pieces, .index = upload->index + 1};
    }
    return filled;
}

static int on_seek(void *context, curl_off_t offset, int origin)
{
    struct http_upload *upload = context;
    if (offset != 0 || origin != SEEK_SET)
        return CURL_SEEKFUNC_CANTSEEK;
    *upload = (struct http_upload){.pieces = upload->pieces};
    return CURL_SEEKFUNC_OK;
}

void http_upload_start(struct http_upload *upload, CURL *easy, const struct list *pieces)
{
    *upload = (struct http_upload){.pieces = pieces};
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE,
                     (curl_off_t)shared_buffer_list_length(pieces));
    /* curl can then send a small one together with the headers. */
    if (pieces->count == 1) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, shared_buffer_data(pieces->items[0]));
        return;
    }
    curl_easy_setopt(easy, CURLOPT_POST, 1L);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_read);
    curl_easy_setopt(easy, CURLOPT_READDATA, upload);
    curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, on_seek);
    curl_easy_setopt(easy, CURLOPT_SEEKDATA, upload);
}
