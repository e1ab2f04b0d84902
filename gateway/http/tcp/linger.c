#include "gateway/http/tcp/linger.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    LINGER_MS = 30000,
    LINGERERS_MAX = 1024,
    DISCARD_BYTES = 64 * 1024,
};

struct lingerer {
    struct list *siblings;
    int fd;
    uv_poll_t poll;
    uv_timer_t deadline;
    int open_handles;
};

static void on_handle_closed(uv_handle_t *handle)
{
    struct lingerer *lingerer = handle->data;
    if (--lingerer->open_handles == 0)
        free(lingerer);
}

static void stop(struct lingerer *lingerer)
{
    list_remove(lingerer->siblings, lingerer);
    uv_close((uv_handle_t *)&lingerer->poll, on_handle_closed);
    uv_close((uv_handle_t *)&lingerer->deadline, on_handle_closed);
    close(lingerer->fd);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct lingerer *lingerer = poll->data;
    char discarded[DISCARD_BYTES];
    ssize_t length = read(lingerer->fd, discarded, sizeof discarded);
    if (status < 0 || length == 0 || (length < 0 && errno != EAGAIN))
        stop(lingerer);
}

static void on_deadline(uv_timer_t *deadline)
{
    stop(deadline->data);
}

void http_linger(uv_loop_t *loop, struct list *lingerers, int fd)
{
    if (lingerers->count == LINGERERS_MAX)
        stop(list_at(lingerers, 0));
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return;
    struct lingerer *lingerer = memory_allocate(sizeof *lingerer);
    if (uv_poll_init(loop, &lingerer->poll, copy) < 0) {
        close(copy);
        free(lingerer);
        return;
    }
    uv_timer_init(loop, &lingerer->deadline);
    lingerer->poll.data = lingerer->deadline.data = lingerer;
    lingerer->open_handles = 2;
    lingerer->fd = copy;
    lingerer->siblings = lingerers;
    list_append(lingerers, lingerer);
    uv_poll_start(&lingerer->poll, UV_READABLE, on_readable);
    uv_timer_start(&lingerer->deadline, on_deadline, LINGER_MS, 0);
}

void http_linger_stop_all(struct list *lingerers)
{
    while (lingerers->count)
        stop(list_last(lingerers));
    list_free(lingerers);
}
