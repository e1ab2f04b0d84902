#include "node/status.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "node/copy/load.h"
#include "node/internal.h"

struct status_read {
    struct node *node;
    char *thread_id;
    const struct sender *sender;
    status_answered *answered;
    void *context;

    /* It waits for one of these at a time. */
    struct store_request *request;
    struct load *load;
};

void status_forget(struct status_read *read)
{
    store_forget(read->request);
    load_forget(read->load);
    free(read->thread_id);
    free(read);
}

static void fail(struct status_read *read, const struct error *error)
{
    read->answered(read->context, NULL, error);
    status_forget(read);
}

static void on_head(void *context, const struct store_reply *reply);

static void on_loaded(void *context, struct thread_copy *copy, struct list *checkpoints,
                      const struct error *cause)
{
    (void)checkpoints;
    struct status_read *read = context;
    struct error error;
    read->load = NULL;
    if (cause && !text_equal(cause->code, SOURCE_CHANGED)) {
        fail(read, cause);
    } else if (cause) {
        read->request = store_read(read->node->store, read->thread_id, false, on_head, read);
        if (!read->request && !store_unavailable(&error))
            fail(read, &error);
    } else {
        bool is_open = state_check_access(&copy->state, read->sender, &error);
        read->answered(read->context, is_open ? &copy->state : NULL, is_open ? NULL : &error);
        copy_free(read->node->loop, copy);
        status_forget(read);
    }
}

static void on_head(void *context, const struct store_reply *reply)
{
    struct status_read *read = context;
    struct error error;
    read->request = NULL;
    if (!store_check(reply, &error) || !log_head_check_access(&reply->head, read->sender, &error)) {
        fail(read, &error);
        return;
    }
    struct source source = {read->node->store, read->thread_id, reply->head};
    struct load_order order = load_order_latest(&reply->head);
    order.events_after = order.through.position;
    order.omits_shared_state = true;
    struct thread_copy *copy = load_at_once(&source, &order);
    if (copy)
        on_loaded(read, copy, NULL, NULL);
    else if (!(read->load = load_start(&source, order, on_loaded, read)) &&
             !store_unavailable(&error))
        fail(read, &error);
}

struct status_read *status_read(struct node *node, const char *thread_id,
                                const struct sender *sender, status_answered *answered,
                                void *context)
{
    struct status_read *read = memory_allocate(sizeof *read);
    *read = (struct status_read){node, memory_copy_string(thread_id), sender, answered,
                                 .context = context};
    read->request = store_read(node->store, thread_id, false, on_head, read);
    if (read->request)
        return read;
    status_forget(read);
    return NULL;
}
