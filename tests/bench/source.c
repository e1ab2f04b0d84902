/* A model and an AG-UI agent that stream at a fixed pace. It prints its port, and serves until it
 * is killed.
 *
 * The last message of a request says what is wanted: `COUNT tokens every INTERVAL ms`. Each token
 * is `~SEQUENCE:MICROSECONDS~`, with the steady clock's time as it is sent. With `words` for
 * `tokens` they are as short as a model's, and carry nothing.
 *
 * The agent at /dated gives each delta a timestamp, and the one at /numbered gives it an id.
 *
 * A GET is a follower, to which every answer is written as well, in a bare loop. */
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include <uv.h>

#include "base/buffer.h"
#include "base/list.h"
#include "base/memory.h"
#include "base/text.h"
#include "server.h"

#define CHUNK_START                                                                                \
    "data: {\"id\":\"chatcmpl-bench\",\"object\":\"chat.completion.chunk\","                       \
    "\"created\":1800000000,\"model\":\"bench\",\"choices\":[{\"index\":0,"

struct stream {
    uv_tcp_t socket;
    uv_timer_t timer;
    int open_handles;
    struct buffer request;
    bool is_model;
    bool is_stamped;
    bool is_dated;
    bool is_numbered;
    char *run; /* the members that name it in an AG-UI event */
    uint64_t number;
    int64_t sent_count;
    int64_t token_count;
    uint64_t interval_ms;
    uint64_t due_ms;
};

struct late_write {
    uv_write_t request;
    char bytes[];
};

static struct list followers; /* struct stream */

static void on_closed(uv_handle_t *handle)
{
    struct stream *stream = handle->data;
    if (--stream->open_handles > 0)
        return;
    buffer_free(&stream->request);
    free(stream->run);
    free(stream);
}

static void on_written(uv_write_t *request, int status)
{
    (void)status;
    free(request);
}

/* What the kernel does not take waits, so a slow reader shows as delay and not as a slower pace. */
static void send_bytes(struct stream *stream, char *bytes, size_t length)
{
    uv_buf_t piece = uv_buf_init(bytes, (unsigned)length);
    int result = uv_try_write((uv_stream_t *)&stream->socket, &piece, 1);
    size_t sent = result > 0 ? (size_t)result : 0;
    if (sent == length)
        return;
    struct late_write *write = memory_allocate(sizeof *write + length - sent);
    memcpy(write->bytes, bytes + sent, length - sent);
    piece = uv_buf_init(write->bytes, (unsigned)(length - sent));
    if (uv_write(&write->request, (uv_stream_t *)&stream->socket, &piece, 1, on_written) < 0)
        free(write);
}

static void write_start(struct buffer *events, const struct stream *stream)
{
    if (stream->is_model)
        buffer_append_string(events, CHUNK_START "\"delta\":{\"role\":\"assistant\"}}]}\n\n");
    else
        buffer_format(events,
                      "data: {\"type\":\"RUN_STARTED\",%s}\n\n"
                      "data: {\"type\":\"TEXT_MESSAGE_START\",\"messageId\":\"answer-%" PRIu64
                      "\",\"role\":\"assistant\"}\n\n",
                      stream->run, stream->number);
}

static void write_token(struct buffer *events, const struct stream *stream)
{
    char text[48] = " word";
    if (stream->is_stamped)
        snprintf(text, sizeof text, "~%" PRId64 ":%" PRIu64 "~", stream->sent_count,
                 uv_hrtime() / 1000);
    if (stream->is_model) {
        buffer_format(events,
                      CHUNK_START "\"delta\":{\"content\":\"%s\"},\"finish_reason\":null}]}\n\n",
                      text);
        return;
    }
    if (stream->is_numbered)
        buffer_format(events, "id: %" PRId64 "\n", stream->sent_count);
    buffer_append_string(events, "data: {\"type\":\"TEXT_MESSAGE_CONTENT\",");
    if (stream->is_dated)
        buffer_format(events, "\"timestamp\":%" PRIu64 ",", 1800000000000 + stream->due_ms);
    buffer_format(events, "\"messageId\":\"answer-%" PRIu64 "\",\"delta\":\"%s\"}\n\n",
                  stream->number, text);
}

static void write_end(struct buffer *events, const struct stream *stream)
{
    if (stream->is_model)
        buffer_append_string(events, CHUNK_START "\"delta\":{},\"finish_reason\":\"stop\"}]}\n\n"
                                                 "data: [DONE]\n\n");
    else
        buffer_format(events,
                      "data: {\"type\":\"TEXT_MESSAGE_END\",\"messageId\":\"answer-%" PRIu64
                      "\"}\n\ndata: {\"type\":\"RUN_FINISHED\",%s}\n\n",
                      stream->number, stream->run);
}

static void send_next(uv_timer_t *timer)
{
    static struct buffer events, output;
    struct stream *stream = timer->data;
    buffer_truncate(&events, 0);
    buffer_truncate(&output, 0);
    bool begins = stream->sent_count == 0;
    if (begins) {
        buffer_append_string(&output, SERVER_STREAM_HEAD);
        write_start(&events, stream);
    }
    write_token(&events, stream);
    bool ends = ++stream->sent_count >= stream->token_count;
    if (ends)
        write_end(&events, stream);
    buffer_format(&output, "%zx\r\n%s\r\n%s", events.length, events.data, ends ? "0\r\n\r\n" : "");
    send_bytes(stream, output.data, output.length);
    size_t head_bytes = begins ? strlen(SERVER_STREAM_HEAD) : 0;
    LIST_EACH (struct stream, follower, &followers)
        send_bytes(follower, output.data + head_bytes, output.length - head_bytes);

    uint64_t now_ms = uv_now(timer->loop);
    stream->due_ms += stream->interval_ms;
    if (!ends)
        uv_timer_start(timer, send_next, stream->due_ms > now_ms ? stream->due_ms - now_ms : 1, 0);
}

/* The last such member in the request. A long history is not worth parsing. */
static const char *find_last(const char *text, const char *member)
{
    const char *last = "";
    while ((text = strstr(text, member)))
        last = text += strlen(member);
    return last;
}

static void begin(struct stream *stream, const char *request)
{
    static uint64_t stream_count;
    const char *thread_id = find_last(request, "\"threadId\":\"");
    const char *run_id = find_last(request, "\"runId\":\"");
    char *rest;
    free(stream->run);
    stream->run =
        memory_format("\"threadId\":\"%.*s\",\"runId\":\"%.*s\"", (int)strcspn(thread_id, "\""),
                      thread_id, (int)strcspn(run_id, "\""), run_id);
    stream->is_model = text_after(request, "POST /v1/") != NULL;
    stream->is_dated = text_after(request, "POST /dated") != NULL;
    stream->is_numbered = text_after(request, "POST /numbered") != NULL;
    stream->token_count = strtoll(find_last(request, "\"content\":\""), &rest, 10);
    stream->is_stamped = text_after(rest, " tokens") != NULL;
    stream->interval_ms = strtoull(rest + strcspn(rest, "0123456789"), NULL, 10);
    stream->number = ++stream_count;
    stream->sent_count = 0;
    stream->due_ms = uv_now(stream->timer.loop);
    send_next(&stream->timer);
}

static void on_read(uv_stream_t *socket, ssize_t length, const uv_buf_t *piece)
{
    struct stream *stream = socket->data;
    struct buffer *request = &stream->request;
    if (length < 0) {
        list_remove(&followers, stream);
        uv_close((uv_handle_t *)&stream->socket, on_closed);
        uv_close((uv_handle_t *)&stream->timer, on_closed);
        return;
    }
    buffer_append(request, piece->base, (size_t)length);
    if (!server_find_body(request))
        return;
    if (text_after(request->data, "GET ")) {
        send_bytes(stream, SERVER_STREAM_HEAD, strlen(SERVER_STREAM_HEAD));
        list_append(&followers, stream);
    } else {
        begin(stream, request->data);
    }
    buffer_free(request);
}

static void on_connection(uv_stream_t *listener, int status)
{
    if (status < 0)
        return;
    struct stream *stream = memory_allocate(sizeof *stream);
    uv_tcp_init(listener->loop, &stream->socket);
    uv_timer_init(listener->loop, &stream->timer);
    stream->socket.data = stream->timer.data = stream;
    stream->open_handles = 2;
    uv_accept(listener, (uv_stream_t *)&stream->socket);
    uv_tcp_nodelay(&stream->socket, 1);
    uv_read_start((uv_stream_t *)&stream->socket, server_lend, on_read);
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    server_listen(on_connection);
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
