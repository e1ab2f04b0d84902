/* Each server's tools are listed once for a turn, so that they stay the same through its crashes
 * and waits. */
#include <stdlib.h>

#include "base/memory.h"
#include "core/internal.h"

static bool prepare(const struct core *core, const struct task *task, struct task_call *call)
{
    const struct agent_server *server =
        agent_find_server(core->agent, toolbox_name_in(task->subject));
    if (server)
        *call = (struct task_call){&server->defaults.retry, .tool = server->lister,
                                   .is_optional = true};
    return server != NULL;
}

static void finish(struct core *core, const struct task *task, const char *result,
                   const char *problem)
{
    struct error error;
    cJSON *tools = result ? json_parse_text(result, &error) : NULL;
    struct record record = {0};
    if (!tools)
        record.task_finished.error = result ? error.message : problem;
    else if (!json_equal(tools, json_get(core->state->catalogs, task->subject)))
        record.task_finished.tools = tools;
    tasks_finish(core, task, &record);

    if (!tools) {
        char *message = memory_format("the turn goes on without the tools of %s",
                                      toolbox_name_in(task->subject));
        core_notice(core, "tools_unavailable", message);
        free(message);
    }
    json_free(tools);
}

const struct task_type catalog_task = {TASK_LIST, prepare, .finish = finish};

bool catalogs_prepare(struct core *core)
{
    const struct agent *agent = core->agent;
    bool are_listed = true;
    for (size_t index = core->state->tasks.count; index-- > 0;) {
        const struct task *task = core->state->tasks.items[index];
        if (task->kind == TASK_LIST && !agent_find_server(agent, toolbox_name_in(task->subject)))
            tasks_run(core, &catalog_task, task->subject);
    }
    LIST_EACH (const struct agent_server, server, &agent->servers) {
        char *subject = toolbox_subject(agent, server->defaults.name);
        if (!json_get(core->state->turn.listed, subject)) {
            tasks_run(core, &catalog_task, subject);
            are_listed = false;
        }
        free(subject);
    }
    return are_listed;
}
