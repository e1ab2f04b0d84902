/* What the records of tasks do to the state. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/state/fold.h"

struct task *state_find_task(const struct state *state, enum task_kind kind, const char *subject)
{
    LIST_EACH (struct task, task, &state->tasks) {
        if (task->kind == kind && text_equal(task->subject, subject))
            return task;
    }
    return NULL;
}

struct resource *state_find_resource(const struct state *state, const char *subject)
{
    LIST_EACH (struct resource, resource, &state->resources) {
        if (!resource->is_spent && text_equal(resource->subject, subject))
            return resource;
    }
    return NULL;
}

bool state_holds_resources(const struct state *state)
{
    LIST_EACH (const struct task, task, &state->tasks) {
        if (task->kind == TASK_OPEN)
            return true;
    }
    return state->resources.count > 0;
}

static bool finish_list(struct state *state, const struct task *task, const cJSON *payload)
{
    if (!state->catalogs)
        state->catalogs = cJSON_CreateObject();
    if (!state->turn.listed)
        state->turn.listed = cJSON_CreateObject();
    json_set_copy(state->catalogs, task->subject, json_get(payload, "tools"));
    json_set_boolean(state->turn.listed, task->subject, !json_get(payload, "error"));
    return true;
}

static bool finish_compaction(struct state *state, const struct task *task, const cJSON *payload)
{
    const char *text = json_get_string(payload, "summary");
    state->turn.has_compacted = true;
    if (text)
        history_add_summary(&state->history, task->subject, text);
    return true;
}

static bool finish_guard(struct state *state, const struct task *task, const cJSON *payload)
{
    struct call *call = state_find_call(state, task->subject);
    if (!call)
        return false;
    call->guarded = true;
    if (text_equal(json_get_string(payload, "verdict"), "deny"))
        call->status = CALL_DENIED;
    return fold_interrupt(state, call, payload);
}

static bool finish_review(struct state *state, const struct task *task, const cJSON *payload)
{
    if (!json_get(payload, "interrupt"))
        return true;
    struct call *call = memory_allocate(sizeof *call);
    *call = (struct call){memory_copy_string(task->subject), .is_review = true};
    list_append(&state->turn.calls, call);
    return state->turn.withheld && fold_interrupt(state, call, payload);
}

static bool finish_opening(struct state *state, const struct task *task, const cJSON *payload)
{
    const char *id = json_get_string(payload, "resourceId");
    if (!id)
        return true;
    struct resource *resource = memory_allocate(sizeof *resource);
    *resource = (struct resource){memory_copy_string(task->subject),
                                  memory_copy_string(task->idempotency_key), memory_copy_string(id),
                                  .is_spent = state_turn_status(state) != TURN_OPEN};
    list_append(&state->resources, resource);
    return true;
}

static void drop_resource(struct state *state, struct resource *resource)
{
    list_remove(&state->resources, resource);
    free(resource->subject);
    free(resource->key);
    free(resource->id);
    free(resource);
}

static bool finish_closing(struct state *state, const struct task *task, const cJSON *payload)
{
    (void)payload;
    LIST_EACH (struct resource, resource, &state->resources) {
        if (text_equal(resource->key, task->subject)) {
            drop_resource(state, resource);
            return true;
        }
    }
    return false;
}

static const struct {
    const char *name;
    bool (*finish)(struct state *state, const struct task *task, const cJSON *payload);
} kinds[] = {
    [TASK_LIST] = {"list", finish_list},      [TASK_COMPACT] = {"compact", finish_compaction},
    [TASK_GUARD] = {"guard", finish_guard},   [TASK_REVIEW] = {"review", finish_review},
    [TASK_OPEN] = {"open", finish_opening},   [TASK_CLOSE] = {"close", finish_closing},
    [TASK_SEND] = {"send", fold_signal_sent},
};

const char *task_kind_name(enum task_kind kind)
{
    return kinds[kind].name;
}

/* The task that the payload names, which this makes if it is new; or NULL. */
static struct task *take_task(struct state *state, const cJSON *payload)
{
    const char *subject = json_get_string(payload, "subject");
    for (size_t kind = 0; subject && kind < COUNT_OF(kinds); kind++) {
        if (!text_equal(json_get_string(payload, "task"), kinds[kind].name))
            continue;
        struct task *task = state_find_task(state, (enum task_kind)kind, subject);
        if (task)
            return task;
        task = memory_allocate(sizeof *task);
        *task = (struct task){(enum task_kind)kind, .subject = memory_copy_string(subject)};
        list_append(&state->tasks, task);
        return task;
    }
    return NULL;
}

bool fold_task_started(struct state *state, const cJSON *payload)
{
    struct task *task = take_task(state, payload);
    if (!task)
        return false;
    memory_replace_string(&task->idempotency_key, json_get_string(payload, "idempotencyKey"));
    fold_start_attempt(&task->attempts, state, payload);
    return task->idempotency_key != NULL;
}

bool fold_task_failed(struct state *state, const cJSON *payload)
{
    struct task *task = take_task(state, payload);
    if (!task)
        return false;
    fold_fail_attempt(&task->attempts, payload);
    const cJSON *shortening = json_get(payload, "shortens");
    if (shortening) {
        task->attempts.count = 1;
        state->turn.shortening.summary_bytes = json_get_integer(shortening, "bytes", 0);
    }
    return true;
}

bool fold_task_finished(struct state *state, const cJSON *payload)
{
    struct task *task = take_task(state, payload);
    bool valid = task && kinds[task->kind].finish(state, task, payload);
    fold_usage(state, payload);
    fold_drop_task(state, task);
    return valid;
}

void fold_drop_task(struct state *state, struct task *task)
{
    if (!task)
        return;
    list_remove(&state->tasks, task);
    free(task->subject);
    free(task->idempotency_key);
    free(task);
}

void fold_drop_turn_tasks(struct state *state)
{
    for (size_t index = state->tasks.count; index-- > 0;) {
        struct task *task = state->tasks.items[index];
        if (task->kind < TASK_OPEN)
            fold_drop_task(state, task);
    }
}

void fold_free_tasks(struct state *state)
{
    while (state->tasks.count)
        fold_drop_task(state, list_last(&state->tasks));
    while (state->resources.count)
        drop_resource(state, list_last(&state->resources));
    list_free(&state->tasks);
    list_free(&state->resources);
    json_free(state->catalogs);
}
