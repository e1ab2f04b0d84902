#include "runner/appending.h"

#include <stdlib.h>

#include "base/memory.h"
#include "core/stream_path.h"
#include "runner/dispatch.h"
#include "runner/visit.h"
#include "store/streams.h"

struct appending {
    struct runner *runner;
    char *path;
    size_t event_count;
    cJSON *targets; /* the paths whose processors have something new */
    struct visit *visit;
    struct streams_call *call;
    appending_finished *finished;
    void *context;
};

void appending_leave(struct appending *appending)
{
    if (!appending)
        return;
    if (appending->visit)
        visit_leave(appending->visit);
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
        dispatch_start(appending->runner, target->string);
    finish(appending, &reply->items, NULL);
}

static bool send_call(struct appending *appending, struct streams_call *call, struct error *error)
{
    appending->call = streams_send(call, on_records, appending);
    return appending->call || streams_check(&(struct streams_reply){STREAMS_FAILED}, error);
}

static void on_verdict(void *context, const struct thread_sight *sight, const struct signal *signal,
                       const struct verdict *verdict)
{
    (void)sight;
    (void)signal;
    struct appending *appending = context;
    struct error error = verdict->refusal;
    visit_leave(appending->visit);
    appending->visit = NULL;
    if (verdict->kind != VERDICT_REFUSED) {
        struct streams_call *call =
            streams_begin(appending->runner->store, "fetch", appending->path);
        JSON_EACH (offset, verdict->offsets)
            streams_add_integer(call, (int64_t)offset->valuedouble);
        if (send_call(appending, call, &error))
            return;
    }
    on_failure(appending, &error);
}

static bool signal_thread(struct appending *appending, const char *thread_id, const cJSON *events,
                          const struct sender *sender, bool needs_thread, struct error *error)
{
    if (!runner_is_ready(appending->runner, thread_id))
        return streams_check(&(struct streams_reply){STREAMS_FAILED}, error);
    struct signal *signal = signal_from_events(events, needs_thread);
    signal_sign(signal, sender, NULL);
    appending->visit =
        visit_start(appending->runner, thread_id, signal, NULL,
                    (struct visit_listener){on_verdict, NULL, on_failure, appending});
    return true;
}

/* Fills `definitions` with what each event deploys, or null. */
static bool check_events(const struct appending *appending, const cJSON *events, cJSON *definitions,
                         struct error *error)
{
    JSON_EACH (event, events) {
        cJSON *definition;
        if (!processor_check_event(appending->runner->settings.processors, appending->path, event,
                                   &definition, error))
            return error_prefix(error, "event");
        json_append(definitions, definition ? definition : cJSON_CreateNull());
    }
    return true;
}

static bool write_stream(struct appending *appending, const cJSON *events, struct error *error)
{
    struct runner *runner = appending->runner;
    cJSON *definitions = cJSON_CreateArray();
    bool is_sent = check_events(appending, events, definitions, error);
    if (is_sent) {
        bool has_processors = processor_is_possible(runner->settings.processors, appending->path);
        struct streams_call *call = streams_begin(runner->store, "append", appending->path);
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
        is_sent = send_call(appending, call, error);
    }
    json_free(definitions);
    return is_sent;
}

struct appending *appending_start(struct runner *runner, const char *path, const cJSON *events,
                                  const struct sender *sender, bool needs_thread,
                                  appending_finished *finished, void *context, struct error *error)
{
    struct appending *appending = memory_allocate(sizeof *appending);
    *appending =
        (struct appending){runner, memory_copy_string(path), (size_t)cJSON_GetArraySize(events),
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
