/* A splice has the effect of a step. Two cores get every short sequence of what can come between an
 * upstream agent's tokens, and only one of them splices. */
#include <string.h>

#include "core/agent/agent.h"
#include "core/core.h"
#include "support/test.h"

enum action {
    ACTION_DELTA,
    ACTION_DATED_DELTA,
    ACTION_CURSOR,
    ACTION_COMMIT,
    ACTION_LEAVE,
    ACTION_PAUSE_EVENT, /* which only a cursor stores */
    ACTION_COUNT,
};

enum {
    SEQUENCE_LENGTH = 5
};

struct holder {
    bool splices;
    int spliced_count;
    int action_count;
    struct state state;
    struct core *core;
    struct core_output output;
    struct buffer trace;
};

static void step(struct holder *holder, struct input input)
{
    input.effect_id = holder->state.turn.model.running_offset;
    if (holder->splices && core_splice(&input, &holder->output))
        holder->spliced_count++;
    else
        core_step(holder->core, &input, &holder->output);
    LIST_EACH (const struct effect, effect, &holder->output.effects)
        buffer_append_string(&holder->trace, effect->is_over ? "<over>" : "<started>");
    list_free_all(&holder->output.effects);
}

static void send_event(struct holder *holder, const char *text)
{
    cJSON *event = test_json(text);
    step(holder, (struct input){INPUT_UPSTREAM_EVENT, .upstream_event = event});
    json_free(event);
}

/* Where deltas without a timestamp are merged may differ, so only their text is traced. */
static void commit(struct holder *holder)
{
    struct buffer lines = {0};
    batch_take(&holder->output.batch, &lines);
    for (const char *line = buffer_string(&lines); *line;) {
        struct entry entry;
        assert_true(entry_parse(&entry, &line));
        if (entry.kind == ENTRY_EVENT && event_is_delta(&entry.event) && !entry.event.timestamp)
            buffer_append_string(&holder->trace, entry.event.text);
        else
            buffer_append(&holder->trace, entry.bytes, entry.length);
        json_free(entry.json);
    }
    buffer_free(&lines);
    const struct message *answer = transcript_find(&holder->state.transcript, "m");
    json_write_string_member(&holder->trace, "text", answer ? answer->text.data : NULL);
    json_write_string_member(&holder->trace, "cursor",
                             json_get_string(holder->state.turn.cursor, "cursor"));
}

static void act(struct holder *holder, enum action action)
{
    int number = ++holder->action_count;
    char word[] = {(char)('a' + number), '\0'};
    struct event delta = {EVENT_TEXT_MESSAGE_CONTENT, "m", .text = word,
                          .timestamp = action == ACTION_DATED_DELTA ? number : 0};
    struct upstream_cursor cursor = {.event_id = word};
    if (action == ACTION_DELTA || action == ACTION_DATED_DELTA)
        step(holder, (struct input){INPUT_UPSTREAM_DELTA, .upstream_delta = &delta});
    else if (action == ACTION_CURSOR)
        step(holder, (struct input){INPUT_UPSTREAM_CURSOR, .upstream_cursor = &cursor});
    else if (action == ACTION_LEAVE)
        step(holder, (struct input){.kind = INPUT_LEAVING});
    else if (action == ACTION_PAUSE_EVENT)
        send_event(holder, "{'type':'CUSTOM','name':'on_interrupt','value':1}");
    else
        commit(holder);
}

static void begin(struct holder *holder, const struct list *agents)
{
    struct error error;
    struct signal *signal = signal_parse_stored(
        test_json("{'type':'run','agent':'desk','threadId':'t','runId':'r','sender':{'user':'u'},"
                  "'messages':[{'id':'q','role':'user','content':'Hi'}]}"),
        &error);
    holder->core = core_create(&holder->state, (struct core_settings){"t", "a", .agents = agents});
    step(holder, (struct input){INPUT_SIGNAL, .ticket = "ticket", .signal = signal});
    signal_free(signal);
    send_event(holder, "{'type':'TEXT_MESSAGE_START','messageId':'m','role':'assistant'}");
}

/* The digits of `sequence` are its actions. Nothing more comes from an effect that is over. */
static struct holder run(int sequence, bool splices)
{
    struct agent agent = {.name = "desk", .steps_max = 1, .upstream_resumes = true};
    agent.upstream = (struct upstream *)&agent; /* the core never looks inside */
    struct list agents = {(void *[]){&agent}, .count = 1};
    struct holder holder = {.splices = splices};
    begin(&holder, &agents);
    /* With a null cursor the run cannot be handed over, so it goes on in a node that leaves. */
    struct upstream_cursor first = {.event_id = sequence % 2 ? "first" : NULL};
    step(&holder, (struct input){INPUT_UPSTREAM_CURSOR, .upstream_cursor = &first});
    act(&holder, ACTION_DELTA);
    sequence /= 2;
    for (int index = 0; index < SEQUENCE_LENGTH && !strstr(holder.trace.data, "<over>"); index++) {
        act(&holder, (enum action)(sequence % ACTION_COUNT));
        sequence /= ACTION_COUNT;
    }
    commit(&holder);
    core_free(holder.core);
    state_free(&holder.state);
    return holder;
}

TEST(a_splice_stores_what_a_step_does)
{
    int sequence_count = 2, spliced_count = 0;
    for (int index = 0; index < SEQUENCE_LENGTH; index++)
        sequence_count *= ACTION_COUNT;
    for (int sequence = 0; sequence < sequence_count; sequence++) {
        struct holder spliced = run(sequence, true), stepped = run(sequence, false);
        assert_string_equal(spliced.trace.data, stepped.trace.data);
        spliced_count += spliced.spliced_count;
        buffer_free(&spliced.trace);
        buffer_free(&stepped.trace);
    }
    assert_true(spliced_count > sequence_count / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_splice_stores_what_a_step_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
