/* What the product calls of its machine, on the virtual clock. See loop.h. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/http/http_client.h"
#include "base/system/clock.h"
#include "base/system/log.h"
#include "sim.h"
#include "world/loop.h"

int64_t clock_wall_ms(void)
{
    return sim.now_ms + (loop_process() ? loop_process()->skew_ms : 0);
}

int64_t clock_steady_ms(void)
{
    return sim.now_ms - SIM_START_MS / 2;
}

uint64_t uv_now(const uv_loop_t *loop)
{
    (void)loop;
    return (uint64_t)clock_steady_ms();
}

uint64_t uv_hrtime(void)
{
    return (uint64_t)clock_steady_ms() * 1000000;
}

int uv_random(uv_loop_t *loop, uv_random_t *req, void *buf, size_t buflen, unsigned flags,
              uv_random_cb cb)
{
    (void)loop, (void)req, (void)flags, (void)cb;
    for (size_t index = 0; index < buflen; index++)
        ((unsigned char *)buf)[index] = (unsigned char)sim_below(256);
    return 0;
}

/* A timer keeps its alarm in a member that is libuv's own. */
#define ALARM_OF(handle) ((handle)->u.reserved[0])

int uv_timer_init(uv_loop_t *loop, uv_timer_t *handle)
{
    *handle = (uv_timer_t){handle->data, .loop = loop};
    return 0;
}

int uv_timer_stop(uv_timer_t *handle)
{
    loop_cancel(ALARM_OF(handle));
    ALARM_OF(handle) = NULL;
    return 0;
}

static void on_timer(void *context)
{
    uv_timer_t *timer = context;
    ALARM_OF(timer) = NULL;
    if (timer->repeat)
        uv_timer_start(timer, timer->timer_cb, timer->repeat, timer->repeat);
    timer->timer_cb(timer);
}

int uv_timer_start(uv_timer_t *handle, uv_timer_cb cb, uint64_t timeout, uint64_t repeat)
{
    if (handle->close_cb)
        return UV_EINVAL;
    uv_timer_stop(handle);
    handle->timer_cb = cb;
    handle->timeout = uv_now(handle->loop) + timeout;
    handle->repeat = repeat;
    ALARM_OF(handle) =
        loop_after(loop_process_of(handle->loop), (int64_t)timeout, on_timer, handle);
    return 0;
}

uint64_t uv_timer_get_due_in(const uv_timer_t *handle)
{
    return handle->timeout > uv_now(handle->loop) ? handle->timeout - uv_now(handle->loop) : 0;
}

int uv_is_active(const uv_handle_t *handle)
{
    return ALARM_OF(handle) != NULL;
}

static void on_closed(void *context)
{
    uv_handle_t *handle = context;
    handle->close_cb(handle);
}

/* Timers are the only handles that a node opens here. */
void uv_close(uv_handle_t *handle, uv_close_cb close_cb)
{
    uv_timer_stop((uv_timer_t *)handle);
    handle->close_cb = close_cb;
    loop_after(loop_process_of(handle->loop), 0, on_closed, handle);
}

static void on_work(void *context)
{
    uv_work_t *request = context;
    request->work_cb(request);
    request->after_work_cb(request, 0);
}

int uv_queue_work(uv_loop_t *loop, uv_work_t *req, uv_work_cb work_cb,
                  uv_after_work_cb after_work_cb)
{
    req->work_cb = work_cb;
    req->after_work_cb = after_work_cb;
    loop_after(loop_process_of(loop), sim_delay_ms(sim.latency_ms), on_work, req);
    return 0;
}

static void write_note(const char *format, va_list arguments)
{
    char text[1024];
    vsnprintf(text, sizeof text, format, arguments);
    sim_trace("%s logs: %s", loop_process() ? loop_process()->name : "a node", text);
    SIM_CHECK(SIM_READABLE, !strstr(text, "damaged"), "Nothing here damages a thread.");
}

void log_info(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_note(format, arguments);
    va_end(arguments);
}

void log_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_note(format, arguments);
    va_end(arguments);
}

void log_event(const char *event, cJSON *members)
{
    (void)event;
    json_free(members);
}

/* All who would use the HTTP client are made up. */
SIM_WRAP(http_client_create);
SIM_WRAP(http_client_free);

struct http_client *wrap_http_client_create(uv_loop_t *loop)
{
    (void)loop;
    return NULL;
}

void wrap_http_client_free(struct http_client *client)
{
    (void)client;
}
