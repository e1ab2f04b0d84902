#include "node/deletion.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/agent/agent.h"
#include "core/record/record.h"
#include "log/purge.h"
#include "node/fork/detaching.h"
#include "node/internal.h"
#include "node/thread_request.h"

struct deletion {
    struct node *node;
    const char *thread_id;
    const struct sender *sender;
    const char *traceparent;
    struct operation_listener listener;
    const char *parent_id; /* or NULL */
    size_t purged_count;   /* of the descendants */

    /* It waits for one of these at a time. */
    struct thread_request *request;
    struct purge *purge;
    struct detaching *detaching;
    struct store_request *script;
};

static void leave_thread(struct deletion *deletion)
{
    if (deletion->request)
        thread_request_leave(deletion->request);
    deletion->request = NULL;
}

void deletion_forget(struct deletion *deletion)
{
    leave_thread(deletion);
    purge_forget(deletion->purge);
    detaching_forget(deletion->detaching);
    store_forget(deletion->script);
    free(deletion);
}

static void finish(struct deletion *deletion, const struct error *error)
{
    leave_thread(deletion);
    deletion->listener.answered(deletion->listener.context, error ? NULL : cJSON_CreateObject(),
                                error);
    free(deletion);
}

static void stop(struct deletion *deletion);

static void on_detached(void *context, const struct error *error)
{
    struct deletion *deletion = context;
    deletion->detaching = NULL;
    if (error)
        finish(deletion, error);
    else
        stop(deletion);
}

static void on_deleted(void *context, const struct store_reply *reply)
{
    struct deletion *deletion = context;
    struct error error;
    deletion->script = NULL;
    if (reply->status == STORE_FORKED)
        deletion->detaching = detaching_start(deletion->node, deletion->thread_id,
                                              reply->head.place.epoch, on_detached, deletion);
    if (!deletion->detaching)
        finish(deletion, store_check(reply, &error) ? NULL : &error);
}

/* The thread may have begun another turn meanwhile. */
static void on_purged(void *context, bool has_succeeded)
{
    struct deletion *deletion = context;
    struct error error;
    deletion->purge = NULL;
    if (has_succeeded || store_unavailable(&error))
        stop(deletion);
    else
        finish(deletion, &error);
}

/* Descendants go first, since nothing else knows of them. The script checks the epoch and the
 * owner, as another user's thread may have taken the id. `reading` is NULL if it is unreadable. */
static void delete_next(struct deletion *deletion, const struct thread_reading *reading)
{
    struct store *store = deletion->node->store;
    char *hooked_agents = agent_list_delete_hooks(deletion->node->settings.agents);
    struct error error;
    if (reading && reading->state->family.descendant_ids.count > deletion->purged_count) {
        const struct list *ids = &reading->state->family.descendant_ids;
        deletion->purged_count = ids->count;
        deletion->purge = purge_start(store, ids, hooked_agents, on_purged, deletion);
    } else {
        deletion->script = store_delete(
            store, deletion->thread_id, reading ? reading->place->epoch : NULL,
            reading ? reading->state->owner : NULL, hooked_agents, on_deleted, deletion);
        free(hooked_agents);
    }
    leave_thread(deletion);
    if (!deletion->purge && !deletion->script && !store_unavailable(&error))
        finish(deletion, &error);
}

static bool is_tidy(const struct state *state)
{
    return !state_holds_resources(state) && !family_count_active(&state->family) &&
           state->family.outbox.count == 0;
}

static void on_arrived(void *context, const struct thread_reading *reading,
                       const struct signal *signal, const struct verdict *verdict)
{
    (void)verdict;
    struct deletion *deletion = context;
    if (deletion->parent_id && !text_equal(deletion->parent_id, reading->state->listing.parent_id))
        finish(deletion, NULL);
    else if (!signal || is_tidy(reading->state))
        delete_next(deletion, reading);
}

static void on_entry(void *deletion, const struct thread_reading *reading,
                     const struct entry *entry)
{
    if (entry->kind == ENTRY_RECORD &&
        (entry->record.type == RECORD_TURN_STARTED || entry->record.type == RECORD_TURN_RESUMED))
        stop(deletion);
    else if (is_tidy(reading->state))
        delete_next(deletion, reading);
}

static void on_failure(void *context, const struct error *error)
{
    struct deletion *deletion = context;
    if (deletion->sender->is_operator && text_equal(error->code, "thread_unreadable"))
        delete_next(deletion, NULL);
    else
        finish(deletion, error);
}

static bool has_descendants(void *context, const struct state *state, struct view_cache *cache)
{
    (void)context;
    (void)cache;
    return state->history.unloaded_descendant_count == 0;
}

static void stop(struct deletion *deletion)
{
    struct signal *signal = NULL;
    /* A child takes no stop, but an operator may have to remove one whose parent is lost. */
    if (!family_is_child_id(deletion->thread_id) || !deletion->sender->is_operator) {
        struct error error;
        cJSON *json = cJSON_CreateObject();
        json_set_string(json, "type", "stop");
        signal = signal_parse(json, &error);
        signal_sign(signal, deletion->sender, deletion->traceparent);
    }
    leave_thread(deletion);
    deletion->request = thread_request_start(
        deletion->node, deletion->thread_id, signal, NULL, deletion->sender,
        (struct thread_request_listener){on_arrived, on_entry, on_failure, .context = deletion,
                                         has_descendants});
}

struct deletion *deletion_start(struct node *node, const char *thread_id,
                                const struct sender *sender, const char *traceparent,
                                struct operation_listener listener)
{
    struct deletion *deletion = memory_allocate(sizeof *deletion);
    *deletion = (struct deletion){node, thread_id, sender, traceparent, .listener = listener};
    stop(deletion);
    return deletion;
}

void deletion_require_parent(struct deletion *deletion, const char *parent_id)
{
    deletion->parent_id = parent_id;
}
