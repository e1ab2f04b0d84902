/* The HTTP server: libmicrohttpd on the libuv loop.
 *
 * The handler gets each request once its whole body is in, and owns the exchange until it calls
 * http_respond(), http_stream_end() or http_stream_abort(), now or in any later callback, or until
 * it is told that the exchange closed. After that the pointer is not its to use.
 *
 * The server finds out who is calling before it reads a body. An unknown caller's body is never
 * read: the handler gets the request at once, with an empty one.
 *
 * The server itself answers CORS preflights, foreign pages and what exceeds the limits on headers,
 * bodies, connections and time. It puts the CORS headers on responses, and logs requests. */
#pragma once

#include <uv.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/json/json.h"
#include "base/list.h"
#include "core/state/sender.h"
#include "gateway/auth/auth_settings.h"

struct http_server;
struct http_exchange;

typedef void http_handler(void *context, struct http_exchange *exchange);

struct http_server_settings {
    const char *host; /* borrowed: the name that it listens by */
    int listener;     /* from gateway/http/tcp/listener.h, and taken over */
    int64_t heartbeat_ms;
    http_handler *handler;
    void *context;

    /* Borrowed: the origins (gateway/http/syntax/origin.h) whose pages may call the server. NULL
     * allows loopback origins if there is no `auth`, and otherwise none. */
    const struct list *cors_origins;

    const struct auth_settings *auth; /* borrowed */

    /* May add headers when the server itself answers a request whose headers are in. May be NULL.
     */
    void (*label)(struct http_exchange *exchange, unsigned status);

    const char *raw_path; /* bodies at and below it are not text; may be NULL */
};

/* Raises the process's limit on descriptors as far as it may. Returns NULL with the code
 * `listen_failed` if libmicrohttpd does not start. */
struct http_server *http_server_start(uv_loop_t *loop, const struct http_server_settings *settings,
                                      struct error *error);

/* Borrows these settings instead, whose listener must be the same. Those who have been let in stay.
 */
void http_server_reconfigure(struct http_server *server,
                             const struct http_server_settings *settings);

/* Until the first call, connections wait in the queue or go to other workers. */
void http_server_accept(struct http_server *server);

/* From now on it accepts only the connections that other workers leave waiting. */
void http_server_yield(struct http_server *server);

/* True if all that has been written to exchanges has reached the kernel. */
bool http_server_is_flushed(const struct http_server *server);

/* Breaks every connection, telling the owners of open exchanges before it returns. The memory goes
 * when the loop next runs. */
void http_server_stop(struct http_server *server);

/* All borrowed, and only until it is answered. The path is as it was sent, still percent-encoded
 * and without the query, which is as gateway/http/syntax/query.h gives it. A header that is absent
 * is NULL. */
const char *http_method(const struct http_exchange *exchange);
const char *http_path(const struct http_exchange *exchange);
const char *http_header(const struct http_exchange *exchange, const char *name);
const cJSON *http_query(const struct http_exchange *exchange);

/* All of the request's headers, as in base/http/http_headers.h but not yet checked, for the caller
 * to free. The values of a repeated one are joined. */
cJSON *http_copy_headers(const struct http_exchange *exchange);

/* Who sent the request, borrowed from the exchange. Returns NULL with the code `unauthorized`, or
 * `auth_unavailable` if that could not be found out. */
const struct sender *http_sender(const struct http_exchange *exchange, struct error *error);

/* A user's own bearer token, borrowed from the exchange. NULL for an operator's key, for a caller
 * without a token and without `auth`. */
const char *http_caller_token(const struct http_exchange *exchange);

/* That token's `exp` by the wall clock, or 0 unless it was accepted as a JWT. */
int64_t http_caller_expiry_ms(const struct http_exchange *exchange);

/* Adds a member, copied, to the request's log line. Does nothing for a NULL value. */
void http_annotate(struct http_exchange *exchange, const char *key, const char *value);

/* In UTF-8, if it is text and another charset was declared. Valid only until the handler returns,
 * so that a long stream does not hold its request. */
const struct buffer *http_body(const struct http_exchange *exchange);

/* Asks to be told if the client leaves, or is dropped for reading too slowly, while the caller owns
 * the exchange. `closed` never runs inside a function that takes an exchange. */
void http_on_close(struct http_exchange *exchange, void (*closed)(void *context), void *context);

/* Asks, once and after http_on_close(), to be told with the same context if the sender's token
 * expires or auth.url no longer knows them. The error has the code `credentials_expired`. The
 * caller still owns the exchange, and must finish it. */
typedef void http_lapse_callback(void *context, const struct error *error);
void http_on_lapse(struct http_exchange *exchange, http_lapse_callback *lapsed);

/* Says whether many exchanges are written to together with this one. Theirs goes out a few at a
 * time, and does not delay the output of others. */
void http_set_crowded(struct http_exchange *exchange, bool is_crowded);

/* Adds a header, copied, to the response that is yet to be started. */
void http_add_header(struct http_exchange *exchange, const char *name, const char *value);

/* Copies the body, as shared_buffer_copy() does. `content_type` may be NULL if there is none. */
void http_respond(struct http_exchange *exchange, unsigned status, const char *content_type,
                  const char *body, size_t length);

/* Sends the first `length` bytes of a regular file, at the client's pace. Takes `fd` over. */
void http_respond_file(struct http_exchange *exchange, unsigned status, const char *content_type,
                       int fd, uint64_t length);

/* Responds with {"error": {"code", "message"}}, and logs and counts the code. */
void http_respond_error(struct http_exchange *exchange, unsigned status, const struct error *error);

/* Starts a stream of server-sent events, which proxies are told not to buffer and which gets a
 * comment whenever it has been silent for the heartbeat interval. */
void http_stream_open(struct http_exchange *exchange);

/* The same for a body of another type, which has no heartbeat and takes only framed bytes. */
void http_stream_open_plain(struct http_exchange *exchange, const char *content_type);

/* Sends one event whose data is one line, and copies that as shared_buffer_copy() does. `id` may be
 * NULL. */
void http_stream_send(struct http_exchange *exchange, const char *id, const char *data,
                      size_t length);

/* The same for whole events or comments that are already in their wire form. */
void http_stream_send_framed(struct http_exchange *exchange, const char *bytes, size_t length);

/* Whether there are events that the client has yet to make room for. */
bool http_stream_has_backlog(const struct http_exchange *exchange);

/* How much that the client can do without may be sent, and still leave it half of its backlog. It
 * is SIZE_MAX while the client keeps up. */
size_t http_stream_spare_bytes(const struct http_exchange *exchange);

/* Asks, after http_on_close(), to be told with the same context whenever the backlog has gone.
 * `flushed` must leave all use of the exchange to a later callback. */
void http_on_flush(struct http_exchange *exchange, void (*flushed)(void *context));

/* Ends the response properly, after everything has been sent. */
void http_stream_end(struct http_exchange *exchange);

/* Breaks the connection, so that the client cannot take the stream for complete. */
void http_stream_abort(struct http_exchange *exchange);
