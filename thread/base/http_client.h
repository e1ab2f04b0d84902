/* Outgoing HTTP: libcurl on the libuv loop, with one pool of connections. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <uv.h>

struct http_client;

struct http_client *http_client_create(uv_loop_t *loop);

/* Every transfer must have ended. The memory goes when the loop next runs. */
void http_client_free(struct http_client *client);
