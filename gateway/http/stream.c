/* Server-sent events and other long bodies, written straight to the socket. */
#include <assert.h>
#include <string.h>
#include <sys/param.h>

#include "base/limits.h"
#include "gateway/http/internal.h"
#include "gateway/http/tcp/progress.h"

bool http_stream_has_backlog(const struct http_exchange *exchange)
{
    return exchange->stream.output.length > 0;
}

size_t http_stream_spare_bytes(const struct http_exchange *exchange)
{
    const struct http_stream *stream = &exchange->stream;
    size_t share_bytes = (size_t)limits.backlog_bytes / 2;
    size_t unoffered_bytes =
        stream->burst_run == exchange->server->run_count ? stream->burst_bytes : 0;
    if (stream->output.length <= unoffered_bytes)
        return SIZE_MAX;
    return share_bytes - MIN(share_bytes, stream->output.length);
}

void http_on_flush(struct http_exchange *exchange, void (*flushed)(void *context))
{
    exchange->stream.flushed = flushed;
}

/* Sends what is left of the run's share, or else a turn's. */
static enum http_output_result write_share(struct http_exchange *exchange)
{
    struct http_server *server = exchange->server;
    struct http_stream *stream = &exchange->stream;
    size_t block_count = HTTP_BLOCKS_PER_RUN -
                         MIN(server->run_block_count, HTTP_BLOCKS_PER_RUN - HTTP_BLOCKS_PER_TURN);
    size_t length = stream->output.length;
    enum http_output_result result =
        http_output_write(&stream->output, stream->fd, block_count * HTTP_BLOCK_BYTES);
    server->run_block_count += (length - MIN(length, stream->output.length)) / HTTP_BLOCK_BYTES;
    stream->excused_bytes = MIN(stream->excused_bytes, stream->output.length);
    return result;
}

bool http_stream_write(struct http_exchange *exchange)
{
    struct http_stream *stream = &exchange->stream;
    if (exchange->broken)
        return false;
    enum http_output_result result =
        stream->output.length ? write_share(exchange) : HTTP_OUTPUT_TAKEN;
    exchange->broken = result == HTTP_OUTPUT_FAILED;
    if (exchange->broken || exchange->server->stopping)
        return false;
    if (result == HTTP_OUTPUT_BLOCKED)
        http_exchange_await_room(exchange);
    else if (stream->output.length)
        http_exchange_defer(exchange);
    else if (stream->flushed && exchange->closed)
        stream->flushed(exchange->closed_context);
    return stream->output.length || stream->state == HTTP_STREAM_OPEN;
}

static void append(struct http_stream *stream, const char *text)
{
    http_output_append(&stream->output, text, strlen(text));
}

/* What is appended between two runs of the server, such as a snapshot, is a burst that no reader
 * could have kept up with. The largest one is not held against the reader. */
static void offer(struct http_exchange *exchange, size_t appended_bytes)
{
    struct http_stream *stream = &exchange->stream;
    if (stream->burst_run != exchange->server->run_count) {
        stream->burst_run = exchange->server->run_count;
        stream->burst_bytes = 0;
    }
    stream->burst_bytes += appended_bytes;
    stream->excused_bytes = MAX(stream->excused_bytes, stream->burst_bytes);
    stream->written_at_ms = uv_now(exchange->server->loop);

    if (stream->output.length > stream->excused_bytes + (size_t)limits.backlog_bytes)
        http_exchange_break(exchange);
    else if (stream->is_blocked)
        http_pass_wake(exchange->server); /* its burst must end too */
    else
        http_exchange_resume(exchange);
}

/* The timer is not moved for each event: it finds out here how long the silence has been. */
static void on_heartbeat(uv_timer_t *timer)
{
    struct http_exchange *exchange = timer->data;
    struct http_stream *stream = &exchange->stream;
    uint64_t interval_ms = (uint64_t)exchange->server->settings.heartbeat_ms;
    uint64_t silence_ms = uv_now(timer->loop) - stream->written_at_ms;
    if (silence_ms >= interval_ms && !stream->output.length) {
        append(stream, ": heartbeat\n\n");
        offer(exchange, stream->output.length);
    }
    uv_timer_start(timer, on_heartbeat, interval_ms - (silence_ms < interval_ms ? silence_ms : 0),
                   0);
}

/* What the library has read of a further request goes with the library's buffer. The client must
 * then be told to send it again on another connection. */
static bool may_keep_alive(const struct http_exchange *exchange)
{
    const struct http_connection *connection = exchange->connection;
    const char *wish = http_header(exchange, MHD_HTTP_HEADER_CONNECTION);
    return !(wish && strcasestr(wish, "close")) &&
           http_progress_read_bytes(connection->fd) == connection->request_bytes;
}

static void append_head(struct http_exchange *exchange, const char *content_type)
{
    struct http_stream *stream = &exchange->stream;
    bool is_chunked = strcmp(exchange->version, MHD_HTTP_VERSION_1_0) != 0;
    stream->keeps_alive = is_chunked && may_keep_alive(exchange);
    http_add_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    http_add_header(exchange, MHD_HTTP_HEADER_CACHE_CONTROL, "no-cache, no-transform");
    http_add_header(exchange, "X-Accel-Buffering", "no");
    if (is_chunked)
        http_add_header(exchange, MHD_HTTP_HEADER_TRANSFER_ENCODING, "chunked");
    if (!stream->keeps_alive)
        http_add_header(exchange, MHD_HTTP_HEADER_CONNECTION, "close");

    struct buffer head = {0};
    http_write_head(&head, exchange->status, &exchange->headers);
    append(stream, head.data);
    append(stream, "\r\n");
    stream->output.is_chunked = is_chunked;
    buffer_free(&head);
    buffer_free(&exchange->headers);
}

void http_stream_open_plain(struct http_exchange *exchange, const char *content_type)
{
    struct http_server *server = exchange->server;
    struct http_stream *stream = &exchange->stream;
    assert(!exchange->status);
    exchange->status = MHD_HTTP_OK;
    stream->state = HTTP_STREAM_OPEN;
    stream->written_at_ms = uv_now(server->loop);

    uv_timer_init(server->loop, &stream->heartbeat);
    stream->heartbeat.data = exchange;
    exchange->references++;

    append_head(exchange, content_type);
    http_exchange_resume(exchange);
}

void http_stream_open(struct http_exchange *exchange)
{
    int64_t heartbeat_ms = exchange->server->settings.heartbeat_ms;
    http_stream_open_plain(exchange, "text/event-stream");
    if (heartbeat_ms > 0)
        uv_timer_start(&exchange->stream.heartbeat, on_heartbeat, (uint64_t)heartbeat_ms, 0);
}

void http_stream_send(struct http_exchange *exchange, const char *id, const char *data,
                      size_t length)
{
    assert(exchange->stream.state == HTTP_STREAM_OPEN);
    if (exchange->broken)
        return;

    struct http_stream *stream = &exchange->stream;
    size_t length_before = stream->output.length;
    if (id) {
        append(stream, "id: ");
        append(stream, id);
    }
    append(stream, id ? "\ndata: " : "data: ");
    http_output_append(&stream->output, data, length);
    append(stream, "\n\n");
    offer(exchange, stream->output.length - length_before);
}

void http_stream_send_framed(struct http_exchange *exchange, const char *bytes, size_t length)
{
    assert(exchange->stream.state == HTTP_STREAM_OPEN);
    if (exchange->broken)
        return;
    size_t length_before = exchange->stream.output.length;
    http_output_append(&exchange->stream.output, bytes, length);
    offer(exchange, exchange->stream.output.length - length_before);
}

static void finish(struct http_exchange *exchange, enum http_stream_state state)
{
    assert(exchange->stream.state == HTTP_STREAM_OPEN);
    exchange->stream.state = state;
    uv_timer_stop(&exchange->stream.heartbeat);
    http_exchange_resume(exchange);
}

void http_stream_end(struct http_exchange *exchange)
{
    exchange->closed = NULL;
    http_output_end(&exchange->stream.output);
    finish(exchange, HTTP_STREAM_ENDING);
}

void http_stream_abort(struct http_exchange *exchange)
{
    exchange->closed = NULL;
    if (exchange->stream.state == HTTP_STREAM_NONE)
        http_exchange_break(exchange);
    else
        finish(exchange, HTTP_STREAM_ABORTING);
}
