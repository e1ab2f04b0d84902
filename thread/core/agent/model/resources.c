/* A resource is opened for the first call that needs it. It is closed after its turn, with the
 * thread at rest, and an opening that a stop overtakes is completed so that it can be closed. */
#include <stdlib.h>
#include <string.h>

#include "agui/fields.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/internal.h"

static const struct agent_resource *find_configured(const struct core *core, const char *subject)
{
    char *agent_name = memory_format("%.*s", (int)strcspn(subject, "/"), subject);
    const struct agent *agent = agent_find(core->agents, agent_name);
    free(agent_name);
    return agent_find_resource(agent, toolbox_name_in(subject));
}

static bool prepare_opening(const struct core *core, const struct task *task,
                            struct task_call *call)
{
    const struct agent_resource *resource = find_configured(core, task->subject);
    if (resource)
        *call = (struct task_call){&resource->open.retry, .tool = resource->open.tool};
    return resource != NULL;
}

static void describe_opening(const struct core *core, const struct task *task, cJSON *body)
{
    (void)core;
    json_set_string(body, "resource", toolbox_name_in(task->subject));
}

static void fail_calls(struct core *core, const char *name)
{
    char *message = memory_format("The call did not run, since its %s could not be opened.", name);
    LIST_EACH (const struct call, call, &core->state->turn.calls) {
        struct toolbox_tool tool;
        if (call->status == CALL_ALLOWED && call->attempts.count == 0 &&
            toolbox_find_for_call(&tool, core->state, core->agent, call->id) &&
            text_equal(tool.policy->resource, name))
            calls_finish_with_status(core, call, "error", "resource_unavailable", message);
    }
    free(message);
}

static void finish_opening(struct core *core, const struct task *task, const char *result,
                           const char *problem)
{
    struct error error;
    cJSON *answer = result ? json_parse_text(result, &error) : NULL;
    const char *id = json_get_string(answer, "id");
    bool is_open = id && id[0] && strlen(id) <= FIELD_ID_BYTES_MAX;
    struct record record = {0};
    if (is_open)
        record.task_finished.resource_id = id;
    else
        record.task_finished.error = result ? "its answer has no string as `id`" : problem;
    tasks_finish(core, task, &record);
    if (!is_open)
        fail_calls(core, toolbox_name_in(task->subject));
    json_free(answer);
}

const struct task_type opening_task = {TASK_OPEN, prepare_opening, describe_opening,
                                       finish_opening};

static const struct resource *find_spent(const struct core *core, const struct task *task)
{
    LIST_EACH (const struct resource, resource, &core->state->resources) {
        if (text_equal(resource->key, task->subject))
            return resource;
    }
    return NULL;
}

static bool prepare_closing(const struct core *core, const struct task *task,
                            struct task_call *call)
{
    const struct resource *spent = find_spent(core, task);
    const struct agent_resource *resource = find_configured(core, spent->subject);
    if (resource)
        *call = (struct task_call){&resource->close.retry, resource->close.tool,
                                   .resource_id = spent->id};
    return resource != NULL;
}

static void describe_closing(const struct core *core, const struct task *task, cJSON *body)
{
    const struct resource *spent = find_spent(core, task);
    json_set_string(body, "resource", toolbox_name_in(spent->subject));
    json_set_string(body, "resourceId", spent->id);
}

static void finish_closing(struct core *core, const struct task *task, const char *result,
                           const char *problem)
{
    (void)result;
    tasks_finish(core, task, &(struct record){.task_finished.error = problem});
}

const struct task_type closing_task = {TASK_CLOSE, prepare_closing, describe_closing,
                                       finish_closing};

bool resources_prepare(struct core *core, const char *name)
{
    char *subject = toolbox_subject(core->agent, name);
    bool is_open = state_find_resource(core->state, subject) != NULL;
    if (!is_open)
        tasks_run(core, &opening_task, subject);
    free(subject);
    return is_open;
}

/* Backwards, since a task that is no longer configured ends at once. */
void resources_tidy(struct core *core)
{
    const struct state *state = core->state;
    for (size_t index = state->tasks.count; index-- > 0;) {
        const struct task *task = list_at(&state->tasks, index);
        if (task && task->kind == TASK_OPEN)
            tasks_run(core, &opening_task, task->subject);
    }
    for (size_t index = state->resources.count; index-- > 0;) {
        const struct resource *resource = state->resources.items[index];
        if (resource->is_spent)
            tasks_run(core, &closing_task, resource->key);
    }
}
