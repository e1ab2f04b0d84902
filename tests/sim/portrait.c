#include "portrait.h"

#include <inttypes.h>
#include <string.h>

#include "check.h"
#include "core/tree/branches.h"
#include "view/message_tree.h"

#define NUMBERS(text, ...)                                                                         \
    write_numbers(text, (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__})))
#define COUNT(collection) ((int64_t)(collection).count)

/* How much of the thread a state has. */
struct extent {
    int64_t base_offset;
    size_t unloaded_count;
    bool lacks_turn;
};

struct portrait {
    struct extent extent;
    char text[];
};

/* By hand, since printf() would be most of the simulation's time. */
static void write_numbers(struct buffer *text, const int64_t numbers[], size_t count)
{
    for (size_t index = 0; index < count; index++) {
        char digits[24];
        size_t start = sizeof digits;
        uint64_t rest = (uint64_t)numbers[index];
        do
            digits[--start] = (char)('0' + rest % 10);
        while (rest /= 10);
        digits[--start] = ' ';
        buffer_append(text, digits + start, sizeof digits - start);
    }
}

static void write_text(struct buffer *text, const char *value)
{
    buffer_append_byte(text, ' ');
    buffer_append_string(text, value ? value : "-");
}

static void write_json(struct buffer *text, const cJSON *value)
{
    buffer_append_byte(text, ' ');
    if (value)
        json_write(text, value);
}

static void begin_line(struct buffer *text, const char *part, const char *name)
{
    buffer_append_string(text, part);
    write_text(text, name);
}

static void write_messages(struct buffer *text, const struct list *messages, size_t first)
{
    for (const struct message *message; (message = list_at(messages, first)); first++) {
        begin_line(text, "\nmessage", message->id);
        NUMBERS(text, message->role, message->open, message->drafted, message->offset);
        write_text(text, message->has_text ? buffer_string(&message->text) : NULL);
        write_text(text, message->tool_call_id);
        write_json(text, message->parts);
        write_json(text, message->extra);
        LIST_EACH (const struct tool_call, call, &message->calls) {
            begin_line(text, call->open ? " calling" : " called", call->id);
            write_text(text, call->name);
            write_text(text, buffer_string(&call->arguments));
            /* No event carries it, so until the answer is journaled only the holder has it. */
            write_json(text, message->drafted ? NULL : call->provider_data);
        }
    }
}

static void write_attempts(struct buffer *text, const struct attempts *attempts)
{
    NUMBERS(text, attempts->count, attempts->first_started_ms, attempts->next_ms,
            attempts->running_offset);
}

static void write_turn(struct buffer *text, const struct state *state)
{
    const struct turn *turn = &state->turn;
    size_t unloaded_count = state->transcript.unloaded_count;
    write_text(text, json_get_string(turn->cursor, "cursor"));
    NUMBERS(text, turn->started_ms, turn->has_new_run, turn->was_renewed, turn->steps,
            turn->set_back, turn->is_closing, turn->fallback_depth, COUNT(turn->rejections),
            (int64_t)(unloaded_count + turn->first_position), turn->plan != NULL);
    LIST_EACH (const struct rejection, rejection, &turn->rejections)
        NUMBERS(text, (int64_t)(unloaded_count + rejection->position));
    write_text(text, turn->withheld ? turn->withheld->id : NULL);
    write_json(text, turn->listed);
    write_attempts(text, &turn->model);
    write_json(text, turn->client);
    NUMBERS(text, turn->forwarded_offset);
    write_json(text, turn->result);
    write_text(text, turn->answer_id);
    write_text(text, turn->reasoning_id);
    write_text(text, turn->upstream_run_id);
    LIST_EACH (const char, run_id, &turn->run_ids)
        write_text(text, run_id);
    LIST_EACH (const struct call, call, &turn->calls) {
        begin_line(text, "\ncall", call->id);
        NUMBERS(text, call->status, call->deadline_ms, call->expired, call->maybe_ran,
                call->approved, call->guarded);
        write_attempts(text, &call->attempts);
        write_text(text, call->idempotency_key);
        write_text(text, json_get_string(call->interrupt, "id"));
    }
}

static void write_waits(struct buffer *text, const struct state *state)
{
    LIST_EACH (const struct arrival, arrival, &state->queue) {
        begin_line(text, arrival->held ? "\nheld" : "\nqueued", arrival->run_id);
        write_text(text, arrival->agent);
        write_json(text, arrival->client);
        write_messages(text, &arrival->messages, 0);
    }
    LIST_EACH (const struct question, question, &state->questions) {
        begin_line(text, "\nquestion", question->stand_in_id);
        NUMBERS(text, question->reopened, question->abandoned);
        write_json(text, question->interrupt);
        write_json(text, question->answer);
    }
    LIST_EACH (const struct task, task, &state->tasks) {
        begin_line(text, "\ntask", task->subject);
        write_attempts(text, &task->attempts);
    }
    begin_line(text, "\nkept", NULL);
    NUMBERS(text, COUNT(state->resources), (int64_t)state->used_context_count);
    LIST_EACH (const char, context, &state->contexts)
        write_text(text, context);
    if (!state_has_open_interrupt(state) && !state->questions.count)
        return;
    begin_line(text, "\ninterrupts", NULL);
    NUMBERS(text, state->answers_delivered, state->questions.count ? state->abandoned_turns : 0,
            state->interrupt_offset);
    cJSON *interrupts = state_interrupts(state);
    JSON_EACH (interrupt, interrupts)
        NUMBERS(text, table_get(&state->announced_ids, json_get_string(interrupt, "id")) != NULL);
    json_free(interrupts);
    write_attempts(text, &state->announcement);
}

static void write_family(struct buffer *text, const struct state *state, struct extent extent)
{
    const struct family *family = &state->family;
    const struct parent *parent = &family->parent;
    begin_line(text, "\nparent", parent->id);
    write_text(text, parent->root_id);
    NUMBERS(text, parent->depth, parent->hands_off, parent->is_gone,
            (int64_t)parent->reported_descendant_count,
            COUNT(family->descendant_ids) + (int64_t)state->history.unloaded_descendant_count);
    write_json(text, parent->given_state);
    write_text(text, parent->heard_id);
    write_json(text, json_get(parent->report, "id"));
    write_json(text, parent->unreported_usage);
    LIST_EACH (const struct child, child, &family->children) {
        if (extent.lacks_turn)
            break;
        begin_line(text, "\nchild", child->id);
        NUMBERS(text, child->stage, child->slot, child->status, child->is_current,
                child->is_stopped, child->is_lost, COUNT(child->report_ids));
        write_text(text, child->order_id);
        write_text(text, child->text);
        LIST_EACH (const struct relay, relay, &child->relays)
            write_text(text, json_get_string(json_get(relay->ask, "interrupt"), "id"));
    }
    LIST_EACH (const struct outgoing, outgoing, &family->outbox) {
        begin_line(text, "\nletter", outgoing->thread_id);
        write_json(text, json_get(outgoing->signal, "id"));
    }
}

static void write_instructions(struct buffer *text, const struct list *messages)
{
    LIST_EACH (const struct message, message, messages) {
        if (message_is_instruction(message))
            write_text(text, message->id);
    }
}

/* A parent that is not loaded has no id yet. */
static void write_branches(struct buffer *text, const struct state *state, struct extent extent)
{
    struct list nodes = {0};
    if (state->history.left_messages.count)
        message_tree_list(state, &nodes);
    LIST_EACH (const struct tree_node, node, &nodes) {
        if (!node->is_left || node->message->offset <= extent.base_offset)
            continue;
        const struct message *parent = branches_find(state, node->parent_id);
        begin_line(text, "\nleft", node->message->id);
        write_text(text, parent && parent->offset > extent.base_offset ? parent->id : NULL);
    }
    list_free_all(&nodes);
}

static void write_history(struct buffer *text, const struct state *state, struct extent extent)
{
    const struct history *history = &state->history;
    const struct summary *summary = list_last(&history->summaries);
    begin_line(text, "\nsummary", summary ? summary->through_id : NULL);
    write_text(text, summary ? summary->text : NULL);
    begin_line(text, "\ninstructions", NULL);
    write_instructions(text, &history->instructions);
    write_instructions(text, &state->transcript.messages);
    begin_line(text, "\noutcome", state->turn.outcome ? state->turn.outcome->code : NULL);
    NUMBERS(text, state_turn_status(state));
    if (extent.base_offset)
        return;
    begin_line(text, "\nids", NULL);
    NUMBERS(text, COUNT(history->message_ids), COUNT(history->call_ids),
            COUNT(history->client_call_ids), COUNT(history->run_ids), COUNT(history->run_progress),
            COUNT(history->deliveries), COUNT(history->signals), COUNT(history->answers),
            COUNT(history->outcome_of_message), COUNT(history->event_offsets),
            COUNT(history->omissions), COUNT(history->summaries));
}

static void write_thread(struct buffer *text, const struct state *state)
{
    const struct listing *listing = &state->listing;
    const char *const texts[] = {
        listing->name,       listing->agent,         listing->created_at, listing->updated_at,
        state->run_id,       state->record_time,     state->pause_id,     state->upstream_thread_id,
        state->asked_agents, state->asked_since_move};
    const cJSON *const values[] = {state->transcript.state, state->client,     state->usage,
                                   state->run_usage,        state->subagents,  state->catalogs,
                                   state->configuration,    state->renewed_ids};
    begin_line(text, "thread", state->owner);
    NUMBERS(text, state->offset, state->awake, state->woken_offset, state->rested_ms, state->update,
            state->turn_was_open, state->disordered, state->was_disordered, listing->archived,
            state->has_lost_messages, state->history.has_had_messages, state->queued_ms,
            state->causation_depth, state->awake ? COUNT(state->subagent_ids) : 0);
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        write_text(text, texts[index]);
    for (size_t index = 0; index < COUNT_OF(values); index++)
        write_json(text, values[index]);
}

/* The text lasts until the next call. */
static const struct buffer *write_state(const struct state *state, struct extent extent)
{
    static struct buffer text;
    const struct transcript *transcript = &state->transcript;
    buffer_truncate(&text, 0);
    write_thread(&text, state);
    begin_line(&text, "\nmessages", NULL);
    NUMBERS(&text, (int64_t)transcript->unloaded_count + COUNT(transcript->messages));
    write_messages(&text, &transcript->messages,
                   extent.unloaded_count - transcript->unloaded_count);
    LIST_EACH (const cJSON, opener, &transcript->openers) {
        begin_line(&text, "\nopen", NULL);
        write_json(&text, opener);
    }
    begin_line(&text, "\nturn", state->turn.agent);
    if (!extent.lacks_turn && state->turn.outcome)
        write_turn(&text, state);
    write_waits(&text, state);
    write_family(&text, state, extent);
    write_history(&text, state, extent);
    write_branches(&text, state, extent);
    begin_line(&text, "\nend", NULL);
    return &text;
}

struct portrait *portrait_take(const struct state *state)
{
    const struct history *history = &state->history;
    struct extent extent = {history->base_offset, state->transcript.unloaded_count,
                            history->lacks_turn};
    const struct buffer *text = write_state(state, extent);
    struct portrait *portrait = sim_allocate(sizeof *portrait + text->length + 1);
    portrait->extent = extent;
    memcpy(portrait->text, text->data, text->length);
    return portrait;
}

void portrait_check(const struct portrait *portrait, const struct state *whole, const char *owner)
{
    const char *expected = write_state(whole, portrait->extent)->data;
    const char *line = portrait->text;
    for (size_t length;
         line[length = strcspn(line, "\n")] && !strncmp(line, expected, length + 1);) {
        line += length + 1;
        expected += length + 1;
    }
    SIM_CHECK(CHECK_FOLD, strcmp(line, expected) == 0,
              "The %s, which began after record %" PRId64
              ", has\n%.*s\nand the whole fold has\n%.*s",
              owner, portrait->extent.base_offset, (int)strcspn(line, "\n"), line,
              (int)strcspn(expected, "\n"), expected);
    if (portrait->extent.base_offset)
        sim_count(owner[0] == 'h' ? "holder began at a checkpoint"
                                  : "reader began at a checkpoint");
}
