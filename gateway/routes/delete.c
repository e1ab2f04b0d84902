/* Deleting a thread. Its descendants go first, since nothing else knows of them. */
#include "base/memory.h"
#include "base/text.h"
#include "core/state/record.h"
#include "gateway/routes/handlers.h"
#include "log/purge.h"

static void stop_and_delete(struct request *request);

static void on_deleted(void *context, const struct store_reply *reply)
{
    if (request_take_reply(context, reply))
        request_respond(context, 200, cJSON_CreateObject());
}

static void delete_thread(struct request *request, const char *epoch, const char *owner)
{
    request_await_store(request, store_delete(node_store(request->routes->node), request->thread_id,
                                              epoch, owner, on_deleted, request));
}

static void forget_purge(void *work)
{
    purge_forget(work);
}

/* The thread may have begun another turn meanwhile, so it is looked at again. */
static void on_purged(void *context, bool has_succeeded)
{
    struct request *request = context;
    request->work = NULL;
    if (has_succeeded)
        stop_and_delete(request);
    else
        request_fail_for_store(request);
}

static void delete_descendants(struct request *request, const struct list *ids)
{
    *(size_t *)request->data = ids->count;
    struct purge *purge = purge_start(node_store(request->routes->node), ids, on_purged, request);
    request_leave_work(request);
    request->work = purge;
    request->leave_work = forget_purge;
    if (!purge)
        request_fail_for_store(request);
}

static void delete_family(struct request *request, const struct thread_reading *reading)
{
    const struct list *ids = &reading->state->family.descendant_ids;
    const size_t *deleted_count = request->data;
    if (ids->count > *deleted_count)
        delete_descendants(request, ids);
    else /* another user's thread may take this id between the check of access and the deletion */
        delete_thread(request, reading->place->epoch, reading->state->owner);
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
    const char *type = entry->kind == ENTRY_RECORD ? json_get_string(entry->json, "type") : NULL;
    if (text_equal(type, RECORD_TURN_STARTED) || text_equal(type, RECORD_TURN_RESUMED)) {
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
    delete_thread(request, NULL, NULL);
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
