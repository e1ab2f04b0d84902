#include "prompts.h"

#include "core/agent/upstream/upstream_input.h"
#include "sim.h"

static void write_prompt(struct buffer *text, const struct prompt *prompt)
{
    buffer_format(text, "%s\n%d %d", buffer_string(&prompt->system), prompt->has_summary,
                  prompt->forbids_tools);
    LIST_EACH (const struct prompt_tool, tool, &prompt->tools)
        buffer_format(text, " %s", tool->name);
    LIST_EACH (const struct message, message, &prompt->messages) {
        buffer_append_byte(text, '\n');
        json_write(text, sim_keep(message_to_json(message, MESSAGE_STORED)));
    }
}

static void write_expected(struct buffer *text, const struct fake_attempt *attempt,
                           const struct state *whole)
{
    struct prompt prompt;
    if (!attempt->prompt) {
        upstream_input_write(NULL, text, whole, attempt->ledger->id);
        return;
    }
    if (attempt->task)
        prompt_build_summary(&prompt, whole, attempt->agent, attempt->task->subject);
    else
        prompt_build(&prompt, whole, attempt->agent);
    write_prompt(text, &prompt);
    prompt_free(&prompt);
}

void prompts_check(const struct fake_attempt *attempt)
{
    struct state whole = {0};
    struct buffer sent = {0}, expected = {0};
    if (!holding_fold_whole(attempt->holding, &whole))
        return;
    if (attempt->prompt)
        write_prompt(&sent, attempt->prompt);
    else
        buffer_append_string(&sent, attempt->input);
    write_expected(&expected, attempt, &whole);
    SIM_CHECK("a prompt is that of the whole fold", text_equal(sent.data, expected.data),
              "It is:\n%s\n\nThe whole fold gives:\n%s", sent.data, expected.data);
    if (attempt->state->transcript.unloaded_count)
        sim_count("prompt made without the first messages");
    buffer_free(&sent);
    buffer_free(&expected);
    state_free(&whole);
}
