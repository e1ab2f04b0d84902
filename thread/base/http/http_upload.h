/* Gives libcurl a body that lies in pieces. Only base/http/http_client.c includes it. */
#pragma once

#include <curl/curl.h>

#include "base/list.h"

struct http_upload {
    const struct list *pieces; /* struct shared_buffer */
    size_t index;
    size_t sent_bytes; /* of that piece */
};

/* Starts from the first byte. `upload` and its pieces must last as long as `easy`. */
void http_upload_start(struct http_upload *upload, CURL *easy, const struct list *pieces);
