/* Appending to a stream, reading it and deleting it, and its paths and processors. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "agui/fields.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/stream/stream_event.h"
#include "core/stream/stream_path.h"
#include "gateway/routes/handlers.h"
#include "node/stream/appending.h"
#include "node/stream/processor_report.h"
#include "node/stream/tail.h"

enum {
    PATHS_PAGE_LENGTH_MAX = 200
};

static void on_appended(void *context, const struct list *records, const struct error *error)
{
    struct request *request = context;
    request->work = NULL;
    if (error) {
        request_fail(request, error);
        return;
    }
    const bool *is_array = request->data;
    struct buffer body = {0};
    buffer_append_string(&body, *is_array ? "{\"events\":[" : "{\"event\":");
    for (size_t index = 0; index < records->count; index++) {
        buffer_append_string(&body, index ? "," : "");
        stream_event_write(&body, request->stream_path, records->items[index]);
    }
    buffer_append_string(&body, *is_array ? "]}\n" : "}\n");
    request_respond_text(request, "application/json", body.data);
    buffer_free(&body);
}

static void leave_appending(void *work)
{
    appending_leave(work);
}

static cJSON *parse_events(struct request *request, struct error *error)
{
    const struct buffer *text = http_body(request->exchange);
    cJSON *body = json_parse_request(buffer_string(text), text->length, error);
    if (!body) {
        error_prefix(error, "the body: ");
        return NULL;
    }
    bool *is_array = request->data = memory_allocate(sizeof *is_array);
    *is_array = cJSON_IsArray(body);
    request->thread_id = stream_path_thread_id(request->stream_path);
    cJSON *events = stream_events_parse(body, request->thread_id != NULL, error);
    if (!events && error->message[0] == '[')
        error_prefix(error, "events");
    else if (!events)
        fields_root_error(error);
    json_free(body);
    return events;
}

void handle_append(struct request *request)
{
    if (!request_require_store(request))
        return;
    struct error error;
    cJSON *events = parse_events(request, &error);
    request->leave_work = leave_appending;
    if (events)
        request->work = appending_start(request->routes->node, request->stream_path, events,
                                        request->sender, false, on_appended, request, &error);
    json_free(events);
    if (!request->work)
        request_fail(request, &error);
}

static void on_opened(void *context)
{
    request_open_stream(context, NULL);
}

static void on_event(void *context, const char *json, size_t length, int64_t offset)
{
    const struct request *request = context;
    char id[24];
    snprintf(id, sizeof id, "%" PRId64, offset);
    http_stream_send(request->exchange, offset ? id : NULL, json, length);
}

static bool is_busy(void *context)
{
    const struct request *request = context;
    return http_stream_has_backlog(request->exchange);
}

static void on_ended(void *context, const struct error *error)
{
    if (error)
        request_fail(context, error);
    else
        request_end_stream(context);
}

static void leave_tail(void *work)
{
    tail_leave(work);
}

static bool parse_range(const struct request *request, struct tail_range *range,
                        struct error *error)
{
    const char *before = input_query(request, "beforeOffset");
    const char *last_id = input_last_event_id(request);
    *range = (struct tail_range){request->stream_path, 0, INT64_MAX, !before, false};
    if (!input_query_boolean(request, "includeChildren", &range->includes_children, error) ||
        !input_query_integer(request, "afterOffset", 0, &range->after_offset, error) ||
        (!text_equal(before, "end") &&
         !input_query_integer(request, "beforeOffset", 1, &range->before_offset, error)))
        return false;
    if (!last_id || !last_id[0])
        return true;
    char *end;
    range->after_offset = strtoll(last_id, &end, 10);
    return (!*end && range->after_offset >= 0 && range->after_offset < INT64_MAX) ||
           error_set(error, "invalid_request", "Last-Event-ID: must be an offset");
}

void handle_stream(struct request *request)
{
    struct error error;
    struct tail_range range;
    if (!parse_range(request, &range, &error)) {
        request_fail(request, &error);
        return;
    }
    if (!request_require_store(request))
        return;
    request->leave_work = leave_tail;
    request->work =
        tail_start(request->routes->node, &range,
                   (struct tail_listener){on_opened, on_event, is_busy, on_ended, request});
}

static bool check_deletion(struct request *request, struct error *error)
{
    if (stream_path_is_below(request->stream_path, "/threads"))
        return error_set(error, "invalid_request",
                         "a journal goes with its thread, by DELETE /threads/{id}");
    return input_check_options(request, "", error);
}

void handle_stream_delete(struct request *request)
{
    struct error error;
    if (!check_deletion(request, &error))
        request_fail(request, &error);
    else if (request_require_store(request))
        request_await(request, operation_delete_stream(request->routes->node, request->stream_path,
                                                       request_responder(request)));
}

void handle_paths(struct request *request)
{
    struct error error;
    int64_t limit = PATHS_PAGE_LENGTH_MAX;
    if (!input_query_integer(request, "limit", 1, &limit, &error))
        request_fail(request, &error);
    else if (request_require_store(request))
        request_await(request, operation_list_paths(request->routes->node, request->stream_path,
                                                    input_query(request, "cursor"),
                                                    (size_t)MIN(limit, PATHS_PAGE_LENGTH_MAX),
                                                    request_responder(request)));
}

static void forget_report(void *work)
{
    processor_report_forget(work);
}

void handle_processors(struct request *request)
{
    if (!request_require_store(request))
        return;
    request->leave_work = forget_report;
    request->work = processor_report_start(request->routes->node, request->stream_path,
                                           request_responder(request));
    if (!request->work)
        request_await(request, NULL);
}
