/* Each server's tools are listed once for a turn, so that they stay the same through its crashes
 * and waits. */
#include <stdlib.h>

#include "base/memory.h"
#include "core/step.h"

static bool prepare(const struct core *core, const struct task *task, struct task_call *call)
{
    const struct agent_server *server =
        agent_find_server(core_agent(core), toolbox_name_in(task->subject));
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
    cJSON *payload = cJSON_CreateObject();
    if (!tools)
        json_set_string(payload, "error", result ? error.message : problem);
    else if (!json_equal(tools, json_get(core->state->catalogs, task->subject)))
        json_set_copy(payload, "tools", tools);
    tasks_finish(core, task, payload);

    if (!tools) {
        char *message = memory_format("the turn goes on without the tools of %s",
                                      toolbox_name_in(task->subject));
        core_notice(core, "tools_unavailable", message);
        free(message);
    }
    json_free(tools);
}

const struct task_type catalog_task = {prepare, .finish = finish};

bool catalogs_prepare(struct core *core)
{
    const struct agent *agent = core_agent(core);
    bool are_listed = true;
    for (size_t index = core->state->tasks.count; index-- > 0;) {
        const struct task *task = core->state->tasks.items[index];
        if (task->kind == TASK_LIST && !agent_find_server(agent, toolbox_name_in(task->subject)))
            tasks_run(core, TASK_LIST, task->subject);
    }
    LIST_EACH (const struct agent_server, server, &agent->servers) {
        char *subject = toolbox_subject(agent, server->defaults.name);
        if (!json_get(core->state->turn.listed, subject)) {
            tasks_run(core, TASK_LIST, subject);
            are_listed = false;
        }
        free(subject);
    }
    return are_listed;
}
