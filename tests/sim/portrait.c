#include "portrait.h"

#include "sim.h"

#define NUMBERS(text, ...)                                                                         \
    write_numbers(text, (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__})))
#define COUNT(collection) ((int64_t)(collection).count)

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

static void write_messages(struct buffer *text, const struct list *messages)
{
    LIST_EACH (const struct message, message, messages) {
        begin_line(text, "\nmessage", message->id);
        NUMBERS(text, message->role, message->open, message->drafted);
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

static void write_turn(struct buffer *text, const struct turn *turn)
{
    begin_line(text, "\nturn", turn->agent);
    NUMBERS(text, turn->started_ms, turn->has_new_run, turn->steps, turn->set_back,
            turn->is_closing, turn->fallback_depth, COUNT(turn->rejections),
            (int64_t)turn->first_position, turn->plan != NULL);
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
        write_messages(text, &arrival->messages);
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
    NUMBERS(text, COUNT(state->resources), COUNT(state->history.summaries));
    begin_line(text, "\ninterrupts", NULL);
    NUMBERS(text, state->answers_delivered, state->abandoned_turns, state->interrupt_offset,
            COUNT(state->announced_ids));
    write_attempts(text, &state->announcement);
}

static void write_family(struct buffer *text, const struct family *family)
{
    const struct parent *parent = &family->parent;
    begin_line(text, "\nparent", parent->id);
    write_text(text, parent->root_id);
    NUMBERS(text, parent->depth, parent->hands_off, parent->is_gone,
            (int64_t)parent->reported_descendant_count, COUNT(family->descendant_ids));
    write_json(text, parent->given_state);
    write_text(text, parent->heard_id);
    write_json(text, json_get(parent->report, "id"));
    write_json(text, parent->unreported_usage);
    LIST_EACH (const struct child, child, &family->children) {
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

void portrait_write(struct buffer *text, const struct state *state)
{
    buffer_truncate(text, 0);
    begin_line(text, "thread", state->owner);
    NUMBERS(text, state->offset, state->awake, state->woken_offset, state->rested_ms, state->update,
            state->turn_was_open, state->disordered, state->was_disordered,
            state->listing.archived);
    write_text(text, state->listing.name);
    write_text(text, state->run_id);
    write_json(text, state->transcript.state);
    write_json(text, state->client);
    write_json(text, state->usage);
    write_json(text, state->subagents);

    write_messages(text, &state->transcript.messages);
    LIST_EACH (const cJSON, opener, &state->transcript.openers) {
        begin_line(text, "\nopen", NULL);
        write_json(text, opener);
    }
    write_turn(text, &state->turn);
    write_waits(text, state);
    write_family(text, &state->family);

    begin_line(text, "\noutcomes", NULL);
    LIST_EACH (const struct outcome, outcome, &state->history.outcomes)
        NUMBERS(text, outcome->status);
    begin_line(text, "\nids", NULL);
    NUMBERS(text, COUNT(state->history.message_ids), COUNT(state->history.call_ids),
            COUNT(state->history.client_call_ids), COUNT(state->history.run_ids),
            COUNT(state->history.run_progress), COUNT(state->history.deliveries),
            COUNT(state->history.signals), COUNT(state->history.answers),
            COUNT(state->subagent_ids), COUNT(state->history.outcome_of_message));
}
