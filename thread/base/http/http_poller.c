#include "base/http/http_poller.h"

#include <stdbool.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/system/timer.h"

struct http_poller {
    uv_timer_t timer;    /* curl's next deadline */
    bool is_at_deadline; /* curl is running for that timer */
    CURLM *multi;
    void (*advanced)(void *context);
    void *context;
};

struct socket_watch {
    uv_poll_t poll;
    struct http_poller *poller;
    curl_socket_t descriptor;
    int events;
};

static void advance(struct http_poller *poller, curl_socket_t descriptor, int flags)
{
    int count;
    poller->is_at_deadline = descriptor == CURL_SOCKET_TIMEOUT;
    curl_multi_socket_action(poller->multi, descriptor, flags, &count);
    poller->is_at_deadline = false;
    poller->advanced(poller->context);
}

static void on_socket_ready(uv_poll_t *poll, int status, int events)
{
    struct socket_watch *watch = poll->data;
    if (status < 0) {
        /* libuv stops watching after an error, but a response may still wait to be read. curl
         * meets the error itself when it gets there. */
        events = watch->events;
        uv_poll_start(poll, events, on_socket_ready);
    }
    advance(watch->poller, watch->descriptor,
            (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
                (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void free_watch(uv_handle_t *poll)
{
    free(poll->data);
}

static int on_socket_change(CURL *easy, curl_socket_t descriptor, int wanted, void *context,
                            void *socket_context)
{
    (void)easy;
    struct http_poller *poller = context;
    struct socket_watch *watch = socket_context;
    if (wanted == CURL_POLL_REMOVE) {
        if (watch)
            uv_close((uv_handle_t *)&watch->poll, free_watch);
        return 0;
    }
    if (!watch) {
        watch = memory_allocate(sizeof *watch);
        watch->poller = poller;
        watch->descriptor = descriptor;
        /* Failing here would make curl abort every transfer; this one will time out instead. */
        if (uv_poll_init_socket(poller->timer.loop, &watch->poll, descriptor) < 0) {
            free(watch);
            return 0;
        }
        watch->poll.data = watch;
        curl_multi_assign(poller->multi, descriptor, watch);
    }
    watch->events =
        (wanted & CURL_POLL_IN ? UV_READABLE : 0) | (wanted & CURL_POLL_OUT ? UV_WRITABLE : 0);
    uv_poll_start(&watch->poll, watch->events, on_socket_ready);
    return 0;
}

static void on_deadline(uv_timer_t *timer)
{
    advance(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static int on_deadline_change(CURLM *multi, long timeout_ms, void *context)
{
    (void)multi;
    struct http_poller *poller = context;
    /* curl asks for 0 ms for as long as a download has more, and libuv 1.44 would run that
     * timer again and again without a look at any other socket. */
    long least_ms = poller->is_at_deadline ? 1 : 0;
    if (timeout_ms < 0)
        uv_timer_stop(&poller->timer);
    else
        uv_timer_start(&poller->timer, on_deadline, (uint64_t)MAX(timeout_ms, least_ms), 0);
    return 0;
}

struct http_poller *http_poller_create(uv_loop_t *loop, CURLM *multi,
                                       void (*advanced)(void *context), void *context)
{
    struct http_poller *poller = memory_allocate(sizeof *poller);
    *poller = (struct http_poller){.multi = multi, .advanced = advanced, .context = context};
    timer_open(&poller->timer, loop, poller);
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_socket_change);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, poller);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_deadline_change);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, poller);
    return poller;
}

void http_poller_free(struct http_poller *poller)
{
    timer_close(&poller->timer);
}
