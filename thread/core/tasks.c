/* The attempts of tasks. What each kind asks, and makes of its answer, is in its own file. */
#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "core/agent/plan/compose.h"

static const struct task_type *const types[] = {
    [TASK_LIST] = &catalog_task,  [TASK_COMPACT] = &compaction_task, [TASK_GUARD] = &guard_task,
    [TASK_REVIEW] = &review_task, [TASK_OPEN] = &opening_task,       [TASK_CLOSE] = &closing_task,
    [TASK_SEND] = &sending_task,
};

/* One that may outlive its turn is no step, since a run cannot end inside one. */
static bool is_step(const struct task *task)
{
    return task->kind < TASK_OPEN;
}

static void record(struct core *core, const char *type, const struct task *task, cJSON *details)
{
    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "task", task_kind_name(task->kind));
    json_set_string(payload, "subject", task->subject);
    JSON_EACH (member, details)
        json_set_copy(payload, member->string, member);
    json_free(details);
    core_record(core, type, payload);
}

void tasks_finish(struct core *core, const struct task *task, cJSON *payload)
{
    core_finish_step(core, task_kind_name(task->kind), task->subject);
    json_set(payload, "usage", core->task_usage);
    core->task_usage = NULL;
    record(core, RECORD_TASK_FINISHED, task, payload);
}

void tasks_run(struct core *core, enum task_kind kind, const char *subject)
{
    const struct task *known = state_find_task(core->state, kind, subject);
    /* A stop must reach the children from a node that is leaving, too. */
    if ((core->paused && kind != TASK_SEND) ||
        (known && (known->attempts.running_offset || known->attempts.next_ms > core->now_ms)))
        return;
    struct task task = {kind, .subject = memory_copy_string(subject)};
    struct task_call call = {0};
    if (types[kind]->prepare(core, &task, &call)) {
        char *key = known ? memory_copy_string(known->idempotency_key) : core_make_id(core, "key");
        cJSON *payload = cJSON_CreateObject();
        json_set_string(payload, "idempotencyKey", key);
        json_set_integer(payload, "startedAtMs", core->now_ms);
        record(core, RECORD_TASK_STARTED, &task, payload);
        if (is_step(&task))
            core_start_step(core, task_kind_name(kind), subject);
        free(key);
    } else {
        types[kind]->finish(core, &task, NULL, "it is no longer configured");
    }
    free(task.subject);
}

char *core_task_call(const struct core *core, const struct task *task, const char *thread_id,
                     struct task_call *call)
{
    *call = (struct task_call){0};
    bool is_configured = types[task->kind]->prepare(core, task, call);
    assert(is_configured);
    (void)is_configured;
    cJSON *body = cJSON_CreateObject();
    if (types[task->kind]->describe) {
        types[task->kind]->describe(core, task, body);
        json_set_string(body, "threadId",
                        call->tool ? family_root_id(&core->state->family, thread_id) : thread_id);
        json_set_string(body, "user", core->state->owner);
    }
    char *text = json_print(body);
    json_free(body);
    return text;
}

/* The kind gets a copy, which it can use after the record that frees the task. */
static void conclude(struct core *core, const struct task *task, const char *result,
                     const char *problem)
{
    struct task copy = {task->kind, .subject = memory_copy_string(task->subject)};
    types[task->kind]->finish(core, &copy, result, problem);
    free(copy.subject);
}

static int64_t choose_retry_ms(const struct core *core, const struct task *task,
                               const struct tool_result *result)
{
    struct task_call call = {0};
    if (result->outcome == TOOL_REFUSED || result->outcome == TOOL_TOO_LARGE ||
        !types[task->kind]->prepare(core, task, &call) ||
        (call.is_optional && retry_is_far_off(call.retry, result->retry_after_ms)))
        return RETRY_NONE;
    return retry_next_ms(call.retry, task->attempts.count, task->attempts.first_started_ms,
                         core->now_ms, result->retry_after_ms);
}

static void fail(struct core *core, const struct task *task, const struct tool_result *result)
{
    cJSON *shortening = result->outcome == TOOL_TOO_LARGE ? overflow_of_summary(core, task) : NULL;
    int64_t retry_ms = shortening ? core->now_ms : choose_retry_ms(core, task, result);
    if (retry_ms == RETRY_NONE) {
        conclude(core, task, NULL, result->text);
        return;
    }
    const char *kind = task_kind_name(task->kind);
    core_finish_step(core, kind, task->subject);
    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "message", result->text);
    json_set_integer(payload, "retryAtMs", retry_ms);
    json_set(payload, "shortens", shortening);
    record(core, RECORD_TASK_FAILED, task, payload);
    /* What the operator's own services say of a failure is not for clients. */
    if (is_step(task) && !shortening)
        core_report_retry(core, kind, task->subject, task->attempts.count, NULL, retry_ms);
}

static const struct task *find_running(const struct state *state)
{
    LIST_EACH (const struct task, task, &state->tasks) {
        if (task->attempts.running_offset)
            return task;
    }
    return NULL;
}

void tasks_recover(struct core *core)
{
    static const struct tool_result lost = {TOOL_UNANSWERED, "the gateway stopped meanwhile", 0};
    for (const struct task *task; (task = find_running(core->state));)
        fail(core, task, &lost);
}

void core_task_finished(struct core *core, const struct task *task,
                        const struct tool_result *result, const struct usage *usage, int64_t now_ms)
{
    assert(task->attempts.running_offset);
    core->now_ms = now_ms;
    struct task_call call = {0};
    if (result->outcome != TOOL_SUCCEEDED) {
        fail(core, task, result);
    } else {
        if (usage && types[task->kind]->prepare(core, task, &call))
            core->task_usage = core_usage_entries(usage, call.model);
        conclude(core, task, result->text, NULL);
    }
    turn_advance(core);
}
