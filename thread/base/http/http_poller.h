/* Drives libcurl's transfers from the libuv loop. */
#pragma once

#include <curl/curl.h>
#include <uv.h>

struct http_poller;

/* `advanced` runs each time that curl has done some work and returned. */
struct http_poller *http_poller_create(uv_loop_t *loop, CURLM *multi,
                                       void (*advanced)(void *context), void *context);

/* Call it after curl_multi_cleanup(). The memory goes when the loop next runs. */
void http_poller_free(struct http_poller *poller);
