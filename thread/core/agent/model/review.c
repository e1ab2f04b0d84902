/* An answer without calls stands only if it fits the agent's `output` and its guard allows it.
 * Otherwise the model is told why, and tries again. */
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/internal.h"

/* Models like to wrap JSON in a Markdown fence. */
static char *strip_fence(const char *text)
{
    const char *start = text + strspn(text, " \t\r\n");
    const char *body = strncmp(start, "```", 3) == 0 ? strchr(start, '\n') : NULL;
    const char *end = body ? strstr(body, "\n```") : NULL;
    bool is_fenced = end && !end[4 + strspn(end + 4, " \t\r\n")];
    return is_fenced ? memory_format("%.*s", (int)(end - body), body) : memory_copy_string(text);
}

const char *review_check_output(struct core *core, const char *text, const cJSON **value)
{
    const struct agent *agent = core->agent;
    if (!agent->output_schema || core->state->turn.is_closing)
        return NULL;
    struct error error;
    cJSON *json = core_keep(core, json_parse_text(core_keep_text(core, strip_fence(text)), &error));
    if (!json)
        return core_keep_text(core, memory_format("It is not JSON: %s.", error.message));
    if (!schema_check(agent->output_schema, json, &error))
        return core_keep_text(core,
                              memory_format("It does not fit the schema: %s.", error.message));
    *value = json;
    return NULL;
}

void review_reject(struct core *core, const char *code, const char *reason)
{
    const struct agent *agent = core->agent;
    core_record(core, &(struct record){RECORD_ANSWER_REJECTED, .answer_rejected = {code, reason}});

    /* The reason is for the model, and may quote what a guard has not allowed. */
    const char *shown = "It was not allowed.";
    if (text_equal(code, "invalid_output"))
        shown = agent && !agent->guards_answer ? reason : "It does not fit the schema.";
    size_t count = core->state->turn.rejections.count;
    struct error error;
    if (agent && (int64_t)count <= agent->repairs_max) {
        core_report_retry(core, "model", NULL, (int)count, shown, core->now_ms);
    } else {
        error_set(&error, code, "the model's answer was rejected (maxRepairs). %s", shown);
        turn_fail(core, &error);
    }
}

void review_accept(struct core *core)
{
    core_show_text(core, core->state->turn.withheld);
    core_record(core, &(struct record){.type = RECORD_ANSWER_ACCEPTED});
    turn_conclude(core);
}
