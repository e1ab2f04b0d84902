#include "core/state/history.h"

#include <stdlib.h>

#include "base/memory.h"
#include "core/state/outcome.h"

static void free_answer(void *answer)
{
    json_free(answer);
}

void history_free_left_message(void *left_message)
{
    struct left_message *left = left_message;
    message_free(left->message);
    free(left->parent_id);
    free(left->summary);
    free(left);
}

static const struct {
    size_t offset;
    void (*free_value)(void *value); /* NULL if the table does not own them */
} tables[] = {
    {offsetof(struct history, left_messages), history_free_left_message},
    {offsetof(struct history, outcome_of_message), NULL},
    {offsetof(struct history, message_ids), NULL},
    {offsetof(struct history, call_ids), NULL},
    {offsetof(struct history, client_call_ids), NULL},
    {offsetof(struct history, run_ids), NULL},
    {offsetof(struct history, run_progress), NULL},
    {offsetof(struct history, deliveries), NULL},
    {offsetof(struct history, omissions), NULL},
    {offsetof(struct history, signals), free},
    {offsetof(struct history, answers), free_answer},
    {offsetof(struct history, authorships), free},
    {offsetof(struct history, event_offsets), free},
};

static struct table *table_at(struct history *history, size_t index)
{
    return (struct table *)((char *)history + tables[index].offset);
}

static char run_open, run_ended;

void history_note_run(struct history *history, const char *run_id, bool has_ended)
{
    table_put(&history->run_progress, run_id, has_ended ? &run_ended : &run_open);
}

bool history_run_has_ended(const struct history *history, const char *run_id)
{
    return table_get(&history->run_progress, run_id) == &run_ended;
}

void history_add_summary(struct history *history, const char *through_id, const char *text)
{
    struct summary *summary = memory_allocate(sizeof *summary);
    *summary = (struct summary){memory_copy_string(through_id), memory_copy_string(text)};
    list_append(&history->summaries, summary);
}

void history_drop_summary(struct history *history, size_t index)
{
    struct summary *summary = list_remove_at(&history->summaries, index);
    free(summary->through_id);
    free(summary->text);
    free(summary);
}

/* What a prompt could rely on stays known, even if the earlier checkpoint has less. */
static void prepend_recent(struct list *recent, struct list *earlier, size_t loaded_count)
{
    for (; loaded_count && recent->count; loaded_count--)
        message_free(list_remove_at(recent, recent->count - 1));
    if (earlier->count > recent->count) {
        message_list_free(recent);
        list_prepend(recent, earlier);
    }
}

void history_prepend(struct history *history, struct history *earlier, size_t message_count)
{
    history->base_offset = earlier->base_offset;
    history->unloaded_descendant_count = earlier->unloaded_descendant_count;
    history->lacks_turn &= earlier->lacks_turn;
    message_list_free(&history->instructions);
    list_prepend(&history->instructions, &earlier->instructions);
    prepend_recent(&history->recent, &earlier->recent, message_count);

    if (history->inherits_summary)
        history_drop_summary(history, 0);
    history->inherits_summary = earlier->inherits_summary;
    list_prepend(&history->summaries, &earlier->summaries);
    list_prepend(&history->outcomes, &earlier->outcomes);
    versions_prepend(&history->versions, &earlier->versions);
    for (size_t index = 0; index < COUNT_OF(tables); index++)
        table_merge(table_at(history, index), table_at(earlier, index), tables[index].free_value);
}

void history_free(struct history *history)
{
    message_list_free(&history->instructions);
    message_list_free(&history->recent);
    versions_free(&history->versions);
    while (history->summaries.count)
        history_drop_summary(history, history->summaries.count - 1);
    list_free(&history->summaries);
    LIST_EACH (struct outcome, outcome, &history->outcomes) {
        free(outcome->code);
        free(outcome->message);
        json_free(outcome->output);
    }
    list_free_all(&history->outcomes);
    for (size_t index = 0; index < COUNT_OF(tables); index++) {
        if (tables[index].free_value)
            table_free_all(table_at(history, index), tables[index].free_value);
        else
            table_free(table_at(history, index));
    }
}
