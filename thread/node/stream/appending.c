#include "node/stream/appending.h"

#include <stdlib.h>

#include "base/memory.h"
#include "core/stream/stream_path.h"
#include "log/streams.h"
#include "node/internal.h"
#include "node/thread_request.h"

struct appending {
    struct node *node;
    char *path;
    size_t event_count;
    cJSON *targets; /* the paths whose processors have something new */
    struct thread_request *request;
    struct streams_call *call;
    appending_finished *finished;
    void *context;
};

void appending_leave(struct appending *appending)
{
    if (!appending)
        return;
    if (appending->request)
        thread_request_leave(appending->request);
    streams_forget(appending->call);
    json_free(appending->targets);
    free(appending->path);
    free(appending);
}

static void finish(struct appending *appending, const struct list *records,
                   const struct error *error)
{
    appending->finished(appending->context, records, error);
    appending_leave(appending);
}

static void on_failure(void *context, const struct error *error)
{
    finish(context, NULL, error);
}

static void on_records(void *context, const struct streams_reply *reply)
{
    struct appending *appending = context;
    struct error error;
    appending->call = NULL;
    if (!streams_check(reply, &error) ||
        (reply->items.count != appending->event_count &&
         !error_set(&error, "store_unavailable", "the stream has lost the events meanwhile"))) {
        on_failure(appending, &error);
        return;
    }
    JSON_EACH (target, appending->targets)
        appending->node->stream_grew(appending->node, target->string);
    finish(appending, &reply->items, NULL);
}

static bool await_call(struct appending *appending, struct streams_call *call, struct error *error)
{
    appending->call = call;
    return appending->call || streams_check(&(struct streams_reply){STREAMS_FAILED}, error);
}

static void on_verdict(void *context, const struct thread_reading *reading,
                       const struct signal *signal, const struct verdict *verdict)
{
    (void)reading;
    (void)signal;
    struct appending *appending = context;
    struct error error = verdict->refusal;
    thread_request_leave(appending->request);
    appending->request = NULL;
    if (verdict->kind != VERDICT_REFUSED) {
        char *thread_id = stream_path_thread_id(appending->path);
        struct streams_call *call = streams_fetch(appending->node->store, thread_id,
                                                  verdict->offsets, on_records, appending);
        free(thread_id);
        if (await_call(appending, call, &error))
            return;
    }
    on_failure(appending, &error);
}

static bool signal_thread(struct appending *appending, const char *thread_id, const cJSON *events,
                          const struct sender *sender, bool needs_thread, struct error *error)
{
    if (!node_is_ready(appending->node, thread_id))
        return streams_check(&(struct streams_reply){STREAMS_FAILED}, error);
    struct signal *signal = signal_from_events(events, needs_thread);
    signal_sign(signal, sender, NULL);
    appending->request = thread_request_start(
        appending->node, thread_id, signal, NULL, NULL,
        (struct thread_request_listener){on_verdict, NULL, on_failure, .context = appending});
    return true;
}

/* Fills `definitions` with what each event deploys, or null. */
static bool check_events(const struct appending *appending, const cJSON *events, cJSON *definitions,
                         struct error *error)
{
    JSON_EACH (event, events) {
        cJSON *definition;
        if (!processor_check_event(appending->node->settings.processors, appending->path, event,
                                   &definition, error))
            return error_prefix(error, "event");
        json_append(definitions, definition ? definition : cJSON_CreateNull());
    }
    return true;
}

static bool write_stream(struct appending *appending, const cJSON *events, struct error *error)
{
    struct node *node = appending->node;
    cJSON *definitions = cJSON_CreateArray();
    bool is_sent = check_events(appending, events, definitions, error);
    if (is_sent) {
        bool has_processors = processor_is_possible(node->settings.processors, appending->path);
        struct streams_call *call = streams_begin(node->store, "append", appending->path);
        streams_add_integer(call, has_processors);
        const cJSON *definition = json_first(definitions);
        appending->targets = cJSON_CreateObject();
        if (has_processors)
            json_set_boolean(appending->targets, appending->path, true);
        for (const cJSON *event = json_first(events); event && definition;
             event = event->next, definition = definition->next) {
            streams_add_event(call, event, cJSON_IsNull(definition) ? NULL : definition);
            if (!cJSON_IsNull(definition))
                json_set_boolean(appending->targets, json_get_string(definition, "path"), true);
        }
        is_sent = await_call(appending, streams_send(call, on_records, appending), error);
    }
    json_free(definitions);
    return is_sent;
}

struct appending *appending_start(struct node *node, const char *path, const cJSON *events,
                                  const struct sender *sender, bool needs_thread,
                                  appending_finished *finished, void *context, struct error *error)
{
    struct appending *appending = memory_allocate(sizeof *appending);
    *appending =
        (struct appending){node, memory_copy_string(path), (size_t)cJSON_GetArraySize(events),
                           .finished = finished, .context = context};
    char *thread_id = stream_path_thread_id(path);
    bool is_sent = thread_id
                       ? signal_thread(appending, thread_id, events, sender, needs_thread, error)
                       : write_stream(appending, events, error);
    free(thread_id);
    if (is_sent)
        return appending;
    appending_leave(appending);
    return NULL;
}
