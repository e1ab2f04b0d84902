/* A model that reasons, writes and calls tools in any order, and may fail at any point. */
#include <string.h>

#include "agents.h"
#include "attempt.h"
#include "sim.h"

struct progress {
    size_t outputs_left;
    size_t words_left; /* that follow each other */
    size_t call_count;
    size_t call_percent;
    const char *owed_arguments; /* the end of the last call's, or NULL */
    const char *owed_output;    /* the rest of a typed answer, or NULL */
};

static void start(struct fake_attempt *attempt)
{
    struct progress *progress = attempt->own = sim_allocate(sizeof *progress);
    progress->outputs_left = sim_below(5);
    progress->call_percent = sim_trouble(65) ? 70 : 0;
    if (attempt->agent->output && !progress->call_percent && !sim_trouble(30))
        progress->owed_output = agents_make_output();
}

static void report(struct fake_attempt *attempt, struct model_output output)
{
    if (!attempt->is_over)
        attempt->model.output(attempt->model.context, &output);
}

static void send_text(struct fake_attempt *attempt, const char *text)
{
    attempt->text = sim_format("%s%s", attempt->text, text);
    report(attempt, (struct model_output){MODEL_TEXT, .text = text});
}

static void send_word(struct fake_attempt *attempt)
{
    send_text(attempt, sim_name(sim_chance(10) ? " \"\xC3\xA9\"\\" : " word"));
}

static void send_output(struct fake_attempt *attempt, struct progress *progress, size_t length)
{
    send_text(attempt, sim_format("%.*s", (int)length, progress->owed_output));
    progress->owed_output += length;
}

static void send_call(struct fake_attempt *attempt, struct progress *progress)
{
    static const char *const names[] = {
        "look", "look", "pay", "pay", "pay", "wire", AGENTS_CLIENT_TOOL, AGENTS_CLIENT_TOOL, "nil"};
    static const char *const careless_ids[] = {NULL, "", "call_0"};
    const char *name = names[sim_below(COUNT_OF(names))];
    const char *id =
        sim_chance(30) ? careless_ids[sim_below(COUNT_OF(careless_ids))] : sim_name("c");
    size_t call = progress->call_count++;
    const cJSON *data = sim_keep(cJSON_CreateString(sim_name("signature")));
    report(attempt, (struct model_output){MODEL_CALL, name, call, .call_id = id});
    report(attempt, (struct model_output){MODEL_CALL_DATA, .call = call, .data = data});
    const struct agent_tool *tool = agent_find_tool(attempt->agent, name);
    bool is_message = tool && json_get(json_get(tool->parameters, "properties"), "message");
    report(attempt, (struct model_output){MODEL_CALL_ARGUMENTS,
                                          is_message ? "{\"message\":" : "{\"n\":", .call = call});
    if (sim_chance(95))
        progress->owed_arguments = sim_format(is_message ? "\"%s\"}" : "%s}", sim_name(""));
}

static void finish(struct fake_attempt *attempt, bool fails)
{
    struct model_result result = {fails, .retry_after_ms = RETRY_NONE, .usage = {7, 3, -1, -1, -1}};
    if (fails) {
        result.retryable = sim_chance(70);
        result.retry_after_ms = sim_chance(20) ? (int64_t)sim_below(3000) : RETRY_NONE;
        error_set(&result.error, "model_error", "the model broke");
    }
    if (!attempt->is_over)
        attempt->model.finished(attempt->model.context, &result);
}

static bool step(struct fake_attempt *attempt)
{
    struct progress *progress = attempt->own;
    bool fails = sim_trouble(progress->words_left ? 2 : 6);
    if (fails || (!progress->outputs_left && !progress->owed_arguments && !progress->words_left)) {
        if (!fails && progress->owed_output)
            send_output(attempt, progress, strlen(progress->owed_output));
        finish(attempt, fails);
        return false;
    }
    if (progress->owed_arguments) {
        report(attempt, (struct model_output){MODEL_CALL_ARGUMENTS, progress->owed_arguments,
                                              .call = progress->call_count - 1});
        progress->owed_arguments = NULL;
        return true;
    }
    if (progress->words_left) {
        progress->words_left--;
        send_word(attempt);
        return true;
    }
    progress->outputs_left--;
    if (sim_chance(progress->call_percent)) {
        send_call(attempt, progress);
    } else if (sim_chance(30)) {
        report(attempt, (struct model_output){MODEL_REASONING, .text = sim_name(" thought")});
    } else if (progress->owed_output) {
        send_output(attempt, progress, strlen(progress->owed_output) / 2);
    } else {
        send_word(attempt);
        progress->words_left = sim_chance(30) ? sim_below(20) : 0;
    }
    return true;
}

static bool step_summary(struct fake_attempt *attempt)
{
    send_text(attempt, sim_name("summary"));
    finish(attempt, sim_trouble(25));
    return false;
}

const struct performer fake_summary = {"summary", .step = step_summary};
const struct performer fake_model = {"model", start, .step = step};
