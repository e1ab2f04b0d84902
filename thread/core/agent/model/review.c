/* An answer without calls stands only if it fits the agent's `output` and its guard allows it.
 * Otherwise the model is told why, and tries again. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/step.h"

/* Models like to wrap JSON in a Markdown fence. */
static char *strip_fence(const char *text)
{
    const char *start = text + strspn(text, " \t\r\n");
    const char *body = strncmp(start, "```", 3) == 0 ? strchr(start, '\n') : NULL;
    const char *end = body ? strstr(body, "\n```") : NULL;
    bool is_fenced = end && !end[4 + strspn(end + 4, " \t\r\n")];
    return is_fenced ? memory_format("%.*s", (int)(end - body), body) : memory_copy_string(text);
}

char *review_check_output(const struct core *core, const char *text, cJSON *payload)
{
    const struct agent *agent = core_agent(core);
    if (!agent->output_schema || core->state->turn.is_closing)
        return NULL;
    struct error error;
    char *bare = strip_fence(text);
    cJSON *value = json_parse_text(bare, &error);
    char *reason = NULL;
    if (!value)
        reason = memory_format("It is not JSON: %s.", error.message);
    else if (!schema_check(agent->output_schema, value, &error))
        reason = memory_format("It does not fit the schema: %s.", error.message);
    else
        json_set_copy(payload, "result", value);
    json_free(value);
    free(bare);
    return reason;
}

void review_reject(struct core *core, const char *code, const char *reason)
{
    const struct agent *agent = core_agent(core);
    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "code", code);
    json_set_string(payload, "reason", reason);
    core_record(core, RECORD_ANSWER_REJECTED, payload);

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
    core_record(core, RECORD_ANSWER_ACCEPTED, cJSON_CreateObject());
    turn_conclude(core);
}

static void reject_as_denied(struct core *core, const struct call *approval)
{
    const cJSON *given = approval_reason(core->state, approval);
    char *words = given ? json_print_bare(given) : NULL;
    char *reason = memory_format("The person who reviewed it did not approve it%s%s",
                                 words ? ": " : ".", words ? words : "");
    review_reject(core, "answer_denied", reason);
    free(reason);
    free(words);
}

void review_advance(struct core *core)
{
    const struct turn *turn = &core->state->turn;
    const struct call *approval = list_at(&turn->calls, 0);
    if (!approval)
        tasks_run(core, TASK_REVIEW, turn->withheld->id);
    else if (approval->status == CALL_ALLOWED)
        review_accept(core);
    else if (approval->status == CALL_DENIED)
        reject_as_denied(core, approval);
}
