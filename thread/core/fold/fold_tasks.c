/* What the records of tasks do to the state. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/fold/fold.h"

static bool finish_list(struct state *state, const struct task *task, const struct record *record)
{
    if (!state->catalogs)
        state->catalogs = cJSON_CreateObject();
    if (!state->turn.listed)
        state->turn.listed = cJSON_CreateObject();
    json_set_copy(state->catalogs, task->subject, record->task_finished.tools);
    json_set_boolean(state->turn.listed, task->subject, !record->task_finished.error);
    return true;
}

static bool finish_compaction(struct state *state, const struct task *task,
                              const struct record *record)
{
    const char *text = record->task_finished.summary;
    state->turn.has_compacted = true;
    if (text) {
        history_add_summary(&state->history, task->subject, text);
        state->history.summary_offset = record->offset;
    }
    return true;
}

static bool finish_guard(struct state *state, const struct task *task, const struct record *record)
{
    struct call *call = state_find_call(state, task->subject);
    if (!call)
        return false;
    call->guarded = true;
    if (text_equal(record->task_finished.verdict, "deny"))
        call->status = CALL_DENIED;
    return fold_interrupt(state, call, record->task_finished.interrupt,
                          record->task_finished.deadline_ms);
}

static bool finish_review(struct state *state, const struct task *task, const struct record *record)
{
    if (!record->task_finished.interrupt)
        return true;
    struct call *call = memory_allocate(sizeof *call);
    *call = (struct call){memory_copy_string(task->subject), .is_review = true};
    list_append(&state->turn.calls, call);
    return state->turn.withheld && fold_interrupt(state, call, record->task_finished.interrupt,
                                                  record->task_finished.deadline_ms);
}

static bool finish_opening(struct state *state, const struct task *task,
                           const struct record *record)
{
    const char *id = record->task_finished.resource_id;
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

static bool finish_closing(struct state *state, const struct task *task,
                           const struct record *record)
{
    (void)record;
    LIST_EACH (struct resource, resource, &state->resources) {
        if (text_equal(resource->key, task->subject)) {
            drop_resource(state, resource);
            return true;
        }
    }
    return false;
}

static bool finish_stop(struct state *state, const struct task *task, const struct record *record)
{
    (void)record;
    if (!json_get(state->stops, task->subject))
        return false;
    json_remove(state->stops, task->subject);
    return true;
}

static bool (*const finishers[])(struct state *state, const struct task *task,
                                 const struct record *record) = {
    [TASK_LIST] = finish_list,      [TASK_COMPACT] = finish_compaction,
    [TASK_GUARD] = finish_guard,    [TASK_REVIEW] = finish_review,
    [TASK_OPEN] = finish_opening,   [TASK_CLOSE] = finish_closing,
    [TASK_SEND] = fold_signal_sent, [TASK_STOP] = finish_stop,
};

/* Makes the task if it is new. Returns NULL for an unknown kind. */
static struct task *take_task(struct state *state, const char *name, const char *subject)
{
    for (enum task_kind kind = 0; kind < COUNT_OF(finishers); kind++) {
        if (!text_equal(name, task_kind_name(kind)))
            continue;
        struct task *task = state_find_task(state, kind, subject);
        if (task)
            return task;
        task = memory_allocate(sizeof *task);
        *task = (struct task){kind, .subject = memory_copy_string(subject)};
        list_append(&state->tasks, task);
        return task;
    }
    return NULL;
}

bool fold_task_started(struct state *state, const struct record *record)
{
    struct task *task = take_task(state, record->task_started.task, record->task_started.subject);
    if (!task)
        return false;
    memory_replace_string(&task->idempotency_key, record->task_started.idempotency_key);
    fold_start_attempt(&task->attempts, state, record->task_started.started_at_ms);
    return true;
}

bool fold_task_failed(struct state *state, const struct record *record)
{
    struct task *task = take_task(state, record->task_failed.task, record->task_failed.subject);
    if (!task)
        return false;
    fold_fail_attempt(&task->attempts, record->task_failed.retry_at_ms);
    const cJSON *shortening = record->task_failed.shortens;
    if (shortening) {
        task->attempts.count = 1;
        state->turn.shortening.summary_bytes = json_get_integer(shortening, "bytes", 0);
    }
    return true;
}

bool fold_task_finished(struct state *state, const struct record *record)
{
    struct task *task = take_task(state, record->task_finished.task, record->task_finished.subject);
    bool valid = task && finishers[task->kind](state, task, record);
    fold_usage(state, record->task_finished.usage);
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
    json_free(state->stops);
}
