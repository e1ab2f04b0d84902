#include "node/stream/delivery.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/system/clock.h"
#include "base/system/log.h"
#include "base/text.h"
#include "core/retry.h"
#include "core/stream/stream_event.h"
#include "effect/tool/signed_tool.h"
#include "log/journal.h"
#include "log/streams.h"
#include "node/stream/appending.h"
#include "node/stream/code_call.h"

enum {
    REQUESTS_MAX = 128, /* from one node to one processor */
    CROWDED_WAIT_MS = 2000,
};

struct delivery {
    struct delivery_lease *lease;
    cJSON *cursors;
    char *slug;
    cJSON *definition; /* as of the latest batch */
    cJSON *confinement;
    struct processor_batch batch;
    size_t answer_bytes_max; /* as it was when the batch was sent */
    bool has_saved;          /* an earlier holder may not have seen its save reach the replicas */
    int64_t *request_count;  /* its slug's, while it counts there */

    /* The step that is under way is one of these. */
    struct journal_read *read;
    struct store_request *save;
    struct http_transfer *transfer;
    struct code_call *run;
    struct appending *appending;
};

struct delivery *delivery_create(struct delivery_lease *lease, cJSON *cursors, const char *slug)
{
    struct delivery *delivery = memory_allocate(sizeof *delivery);
    *delivery = (struct delivery){lease, cursors, .slug = memory_copy_string(slug)};
    if (!json_get(cursors, slug))
        json_set(cursors, slug, cJSON_CreateObject());
    return delivery;
}

static bool take_place(struct delivery *delivery)
{
    struct table *counts = &delivery->lease->node->processor_requests;
    int64_t *count = table_get(counts, delivery->slug);
    if (!count)
        table_put(counts, delivery->slug, count = memory_allocate(sizeof *count));
    if (*count == REQUESTS_MAX)
        return false;
    ++*count;
    delivery->request_count = count;
    return true;
}

static void leave_place(struct delivery *delivery)
{
    if (delivery->request_count && --*delivery->request_count == 0) {
        table_remove(&delivery->lease->node->processor_requests, delivery->slug);
        free(delivery->request_count);
    }
    delivery->request_count = NULL;
}

void delivery_free(struct delivery *delivery)
{
    leave_place(delivery);
    journal_forget(delivery->read);
    store_forget(delivery->save);
    if (delivery->transfer)
        http_transfer_cancel(delivery->transfer);
    code_call_cancel(delivery->run);
    appending_leave(delivery->appending);
    free(delivery->slug);
    json_free(delivery->definition);
    json_free(delivery->confinement);
    free(delivery);
}

void delivery_withhold(struct delivery *delivery)
{
    journal_forget(delivery->read);
    delivery->read = NULL;
}

static cJSON *cursor_of(const struct delivery *delivery)
{
    return (cJSON *)json_get(delivery->cursors, delivery->slug);
}

/* Returns false if the lease is lost. */
static bool note_step(struct delivery *delivery, bool has_succeeded, int64_t last_offset)
{
    struct delivery_lease *lease = delivery->lease;
    lease->is_lost |= !has_succeeded;
    lease->last_offset = MAX(lease->last_offset, last_offset);
    lease->changed(lease->context);
    return !lease->is_lost;
}

static void on_saved(void *context, const struct store_reply *reply)
{
    struct delivery *delivery = context;
    delivery->save = NULL;
    note_step(delivery, reply->status == STORE_KEPT, reply->head.place.position.offset);
}

/* `events` may be NULL. */
static void save(struct delivery *delivery, const cJSON *events)
{
    const struct delivery_lease *lease = delivery->lease;
    struct store_request *request =
        streams_begin(lease->node->store, "save", lease->path, lease->token);
    char *cursor = json_print(cursor_of(delivery));
    redis_command_add(store_arguments(request), delivery->slug);
    redis_command_add(store_arguments(request), cursor);
    redis_command_add_integer(store_arguments(request),
                              json_get(cursor_of(delivery), "error") != NULL);
    JSON_EACH (event, events) {
        struct error error;
        cJSON *definition;
        processor_check_event(lease->node->settings.processors, lease->path, event, &definition,
                              &error);
        free(streams_add_event(request, event, definition));
        json_free(definition);
    }
    free(cursor);
    /* If a failover lost an outbox that had been sent, the next answer's would be sent too. */
    if (json_get(cursor_of(delivery), "outbox"))
        store_require_replicas(request);
    delivery->has_saved = true;
    delivery->save = store_send(request, on_saved, delivery);
    note_step(delivery, delivery->save != NULL, 0);
}

static void fail(struct delivery *delivery, const char *message, int64_t retry_after_ms)
{
    if (!json_get(cursor_of(delivery), "failures"))
        log_warning("processor %s on %s: %s", delivery->slug, delivery->lease->path, message);
    processor_fail(cursor_of(delivery), message, clock_wall_ms(), retry_after_ms);
    save(delivery, NULL);
}

/* What a stream would refuse again is dropped, or it would hold up all that follows: only a
 * later message makes room for context. */
static bool is_final(const struct error *error, const cJSON *event)
{
    return text_equal(error->code, "invalid_request") || text_equal(error->code, "unknown_agent") ||
           text_equal(error->code, "forbidden") ||
           (text_equal(error->code, "queue_full") &&
            text_equal(json_get_string(event, "type"), STREAM_EVENT_CONTEXT));
}

static void on_appended(void *context, const struct list *records, const struct error *error)
{
    (void)records;
    struct delivery *delivery = context;
    cJSON *cursor = cursor_of(delivery);
    delivery->appending = NULL;
    cJSON *outbox = (cJSON *)json_get(cursor, "outbox");
    if (error && !is_final(error, json_first(outbox))) {
        fail(delivery, error->message, RETRY_NONE);
        return;
    }
    json_free(json_detach(outbox, outbox->child));
    if (json_get(cursor, "failures"))
        json_remove(cursor, "error");
    json_remove(cursor, "failures");
    json_remove(cursor, "retryAtMs");
    if (error) {
        log_warning("processor %s on %s: an event was refused: %s", delivery->slug,
                    delivery->lease->path, error->message);
        json_set_string(cursor, "error", error->message);
    }
    /* Their keys make it safe to append the others again after a crash. */
    if (!json_is_empty(outbox)) {
        delivery->lease->changed(delivery->lease->context);
        return;
    }
    json_remove(cursor, "outbox");
    save(delivery, NULL);
}

static void append_next(struct delivery *delivery, const cJSON *next)
{
    static const struct sender sender = {.is_operator = true};
    cJSON *events = cJSON_CreateArray();
    cJSON *event = json_copy(next);
    json_remove(event, "streamPath");
    json_append(events, event);
    struct error error;
    /* A deleted thread must not come back through its own processor. */
    const char *path = json_get_string(next, "streamPath");
    delivery->appending =
        appending_start(delivery->lease->node, path, events, &sender,
                        text_equal(path, delivery->lease->path), on_appended, delivery, &error);
    if (!delivery->appending)
        on_appended(delivery, NULL, &error);
    json_free(events);
}

static bool take_answer(struct delivery *delivery, const cJSON *answer, struct error *error)
{
    struct delivery_lease *lease = delivery->lease;
    char *prefix =
        memory_format("%s-%s-%" PRId64, delivery->slug, lease->token, ++lease->request_count);
    delivery->batch.key_prefix = prefix;
    cJSON *own = cJSON_CreateArray();
    cJSON *cursor = processor_advance(lease->node->settings.processors, cursor_of(delivery),
                                      &delivery->batch, answer, own, error);
    bool is_taken = cursor != NULL;
    json_set(delivery->cursors, delivery->slug, cursor);
    if (is_taken)
        save(delivery, own);
    json_free(own);
    free(prefix);
    return is_taken;
}

static bool take_body(struct delivery *delivery, const struct buffer *text, struct error *error)
{
    cJSON *answer =
        text->length ? json_parse_request(text->data, text->length, error) : cJSON_CreateObject();
    if (!answer)
        return error_prefix(error, "its answer: ");
    bool is_taken = take_answer(delivery, answer, error);
    json_free(answer);
    return is_taken;
}

static void on_run(void *context, const cJSON *answer, const struct error *cause)
{
    struct delivery *delivery = context;
    struct error error;
    delivery->run = NULL;
    processor_note_logs(cursor_of(delivery), answer);
    if (cause || !take_answer(delivery, answer, &error))
        fail(delivery, cause ? cause->message : error.message, RETRY_NONE);
}

static void on_finished(void *context, const struct http_result *result)
{
    struct delivery *delivery = context;
    struct error error;
    delivery->transfer = NULL;
    if (result->failure)
        error_set(&error, "", "it did not answer: %s", result->failure);
    else if (!http_status_is_success(result->status))
        error_set(&error, "", "it answered with HTTP status %d", result->status);
    else if (result->body.length > delivery->answer_bytes_max)
        error_set(&error, "", "it did not answer: it sent more than limits.toolResultSize");
    else if (take_body(delivery, &result->body, &error))
        return;
    fail(delivery, error.message, result->retry_after_ms);
}

/* A batch is as deep as its shallowest event. Under steady traffic most batches hold a processor's
 * own events, so the deepest would only rise. */
static void write_request(struct delivery *delivery, const struct list *records,
                          struct buffer *body)
{
    const char *path = delivery->lease->path;
    struct processor_batch *batch = &delivery->batch;
    *batch = (struct processor_batch){
        delivery->slug, path,
        json_get_integer(cursor_of(delivery), "position", 0) + (int64_t)records->count,
        .causation_depth = INT32_MAX, .confinement = delivery->confinement};
    buffer_append_string(body, "{\"streamPath\":");
    json_write_string(body, path);
    buffer_append_string(body, ",\"state\":");
    json_write(body, json_get(cursor_of(delivery), "state"));
    buffer_append_string(body, ",\"events\":[");
    LIST_EACH (const char, text, records) {
        struct error error;
        cJSON *record = json_parse_stored(text, strlen(text), &error);
        int64_t depth = json_get_integer(record, "causationDepth", 0);
        batch->causation_depth = depth < batch->causation_depth ? depth : batch->causation_depth;
        json_free(record);
        buffer_append_string(body, text == records->items[0] ? "" : ",");
        stream_event_write(body, path, text);
    }
    buffer_append_string(body, "]}");
}

static void post(struct delivery *delivery, const struct buffer *body)
{
    const struct node *node = delivery->lease->node;
    cJSON *headers = cJSON_CreateObject();
    http_headers_set(headers, "Content-Type", "application/json");
    http_headers_set(headers, "X-Processor-Slug", delivery->slug);
    signed_tool_sign(headers, node->settings.processors->secret, body);
    delivery->answer_bytes_max = (size_t)limits.tool_result_bytes;
    struct http_request request = {"POST",
                                   json_get_string(delivery->definition, "url"),
                                   headers,
                                   body,
                                   .timeout_ms = node->settings.processors->timeout_ms,
                                   .gathered_bytes_max = delivery->answer_bytes_max};
    delivery->transfer = http_transfer_start(node->http, &request,
                                             (struct http_listener){NULL, on_finished, delivery});
    json_free(headers);
}

static void on_events(void *context, const struct list *records, const struct thread_place *end,
                      const struct error *error)
{
    struct delivery *delivery = context;
    delivery->read = NULL;
    /* The other processors may not need the part that is missing, so the lease is kept. */
    if (error) {
        fail(delivery, error->message, RETRY_NONE);
        return;
    }
    /* With no records, Redis has lost the stream's end. */
    if (!note_step(delivery, records->count > 0, end->position.offset))
        return;
    struct buffer body = {0};
    write_request(delivery, records, &body);
    if (json_get(delivery->definition, "code"))
        delivery->run = code_call_start(delivery->lease->node, "process", delivery->definition,
                                        body.data, on_run, delivery);
    else
        post(delivery, &body);
    buffer_free(&body);
}

int64_t delivery_advance(struct delivery *delivery, const cJSON *definition)
{
    const struct delivery_lease *lease = delivery->lease;
    const cJSON *cursor = cursor_of(delivery);
    const cJSON *next = json_first(json_get(cursor, "outbox"));
    int64_t position = json_get_integer(cursor, "position", 0);
    int64_t wait_ms = json_get_integer(cursor, "retryAtMs", 0) - clock_wall_ms();
    if (delivery->read || delivery->save || delivery->transfer || delivery->run ||
        delivery->appending)
        return 0;
    leave_place(delivery);
    if (!next && (!definition || position >= lease->last_offset))
        return INT64_MAX;
    if (wait_ms > 0)
        return wait_ms;
    if (next && delivery->has_saved)
        append_next(delivery, next);
    else if (next)
        save(delivery, NULL);
    if (next)
        return 0;
    if (!take_place(delivery))
        return CROWDED_WAIT_MS;
    json_replace(&delivery->definition, definition);
    json_free(delivery->confinement);
    delivery->confinement = processor_confine(definition);
    int64_t through = MIN(lease->last_offset, position + processor_batch_length(cursor));
    delivery->read =
        journal_read(lease->node->store, lease->id,
                     (struct journal_range){position, through, .bytes_max = JOURNAL_PAGE_BYTES},
                     on_events, delivery);
    note_step(delivery, delivery->read != NULL, 0);
    return 0;
}
