/* Deleting a thread. Its descendants go first, since nothing else knows of them. */
#include "base/memory.h"
#include "gateway/routes/handlers.h"
#include "store/purge.h"

static void on_deleted(void *context, const struct store_reply *reply)
{
    if (request_take_reply(context, reply))
        request_respond(context, 200, cJSON_CreateObject());
}

static void delete_thread(struct request *request, const char *epoch, const char *owner)
{
    request_await_store(request,
                        store_delete(runner_store(request->routes->runner), request->thread_id,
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
        handle_delete(request);
    else
        request_fail_for_store(request);
}

static void delete_descendants(struct request *request, const struct list *ids)
{
    *(size_t *)request->data = ids->count;
    struct purge *purge =
        purge_start(runner_store(request->routes->runner), ids, on_purged, request);
    request_leave_work(request);
    request->work = purge;
    request->leave_work = forget_purge;
    if (!purge)
        request_fail_for_store(request);
}

static void delete_if_tidy(struct request *request, const struct thread_sight *sight,
                           const struct entry *entry)
{
    (void)entry;
    const struct family *family = &sight->state->family;
    const size_t *deleted_count = request->data;
    if (state_holds_resources(sight->state) || family_count_active(family) || family->letters.count)
        return;
    if (family->descendant_ids.count > *deleted_count)
        delete_descendants(request, &family->descendant_ids);
    else /* another user's thread may take this id between the check of access and the deletion */
        delete_thread(request, sight->place->epoch, sight->state->owner);
}

static void on_stopped(struct request *request, const struct thread_sight *sight,
                       const struct signal *signal, const struct verdict *verdict)
{
    (void)signal;
    (void)verdict;
    delete_if_tidy(request, sight, NULL);
}

static void on_unreadable(struct request *request)
{
    delete_thread(request, NULL, NULL);
}

/* The stop lets the runs that follow the thread end properly, stops its children and closes its
 * resources. One that cannot be read has none. */
void handle_delete(struct request *request)
{
    static const struct request_steps steps = {
        .judged = on_stopped, .entry = delete_if_tidy, .unreadable = on_unreadable};
    struct error error;
    if (!request->data)
        request->data = memory_allocate(sizeof(size_t));
    cJSON *stop = cJSON_CreateObject();
    json_set_string(stop, "type", "stop");
    request_visit(request, signal_parse(stop, &error), NULL, &steps);
}
