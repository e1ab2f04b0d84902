/* Deleting a thread. It is stopped first, and the request waits until it is at rest. */
#include "base/memory.h"
#include "base/text.h"
#include "core/record/record.h"
#include "gateway/routes/handlers.h"

static void stop_and_delete(struct request *request);

static void on_deleted(void *context, cJSON *result, const struct error *error)
{
    struct request *request = context;
    request->work = NULL;
    if (error)
        request_fail(request, error);
    else if (result)
        request_respond(request, 200, result);
    else
        stop_and_delete(request);
}

static void delete_family(struct request *request, const struct thread_reading *reading)
{
    request_await(request, operation_delete_thread(
                               request->routes->node, request->thread_id, reading, request->data,
                               (struct operation_listener){on_deleted, request}));
}

static void delete_if_tidy(struct request *request, const struct thread_reading *reading)
{
    const struct family *family = &reading->state->family;
    if (!state_holds_resources(reading->state) && !family_count_active(family) &&
        family->outbox.count == 0)
        delete_family(request, reading);
}

static void on_stopped(struct request *request, const struct thread_reading *reading,
                       const struct signal *signal, const struct verdict *verdict)
{
    (void)signal;
    (void)verdict;
    delete_if_tidy(request, reading);
}

static void on_entry(struct request *request, const struct thread_reading *reading,
                     const struct entry *entry)
{
    if (entry->kind == ENTRY_RECORD &&
        (entry->record.type == RECORD_TURN_STARTED || entry->record.type == RECORD_TURN_RESUMED)) {
        request_leave_work(request);
        stop_and_delete(request);
    } else {
        delete_if_tidy(request, reading);
    }
}

static bool has_descendants(const struct request *request, const struct state *state,
                            struct view_cache *cache)
{
    (void)request;
    (void)cache;
    return state->history.unloaded_descendant_count == 0;
}

static void on_unreadable(struct request *request)
{
    delete_family(request, NULL);
}

/* The stop lets the runs that follow the thread end properly, stops its children and closes its
 * resources. Of one that cannot be read, neither is known. */
static void stop_and_delete(struct request *request)
{
    static const struct request_steps steps = {has_descendants, .seen = delete_family,
                                               .judged = on_stopped, .entry = on_entry,
                                               .unreadable = on_unreadable};
    struct error error;
    /* A child takes no stop, but an operator may have to remove one whose parent is lost. */
    if (family_is_child_id(request->thread_id) && request->sender->is_operator) {
        request_open_thread(request, NULL, NULL, &steps);
        return;
    }
    cJSON *stop = cJSON_CreateObject();
    json_set_string(stop, "type", "stop");
    request_open_thread(request, signal_parse(stop, &error), NULL, &steps);
}

void handle_delete(struct request *request)
{
    struct error error;
    if (!input_check_options(request, "agentId", &error)) {
        request_fail(request, &error);
        return;
    }
    request->data = memory_allocate(sizeof(size_t));
    stop_and_delete(request);
}
