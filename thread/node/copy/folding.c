#include "node/copy/folding.h"

#include "base/limits.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/state/checkpoint.h"
#include "log/segment/packer.h"

enum folding_status folding_restore(struct folding *folding, const struct buffer *checkpoint,
                                    const struct buffer *shared_state)
{
    struct thread_copy *copy = folding->copy;
    struct error error;
    cJSON *json = json_parse_stored(buffer_string(checkpoint), checkpoint->length, &error);
    cJSON *state = json_parse_stored(buffer_string(shared_state), shared_state->length, &error);
    bool is_read = checkpoint_read(&copy->state, json, state) && (state || !shared_state->length);
    json_free(json);
    copy->place.position.offset = copy->state.offset;
    copy->folded_bytes = checkpoint->length + shared_state->length;
    return is_read ? FOLDING_OK : FOLDING_DAMAGED;
}

bool folding_is_checkpoint_due(int64_t uncovered_bytes, int64_t checkpoint_bytes, bool is_outdated)
{
    return (is_outdated || uncovered_bytes >= limits.segment_bytes) &&
           uncovered_bytes >= 2 * checkpoint_bytes;
}

int64_t folding_add_checkpoint(struct list *checkpoints, const struct state *state)
{
    struct checkpoint *checkpoint = memory_allocate(sizeof *checkpoint);
    checkpoint->offset = state->offset;
    checkpoint_write(&checkpoint->json, state);
    if (state->transcript.state)
        json_write(&checkpoint->shared_state, state->transcript.state);
    list_append(checkpoints, checkpoint);
    return (int64_t)(checkpoint->json.length + checkpoint->shared_state.length);
}

static void count_record(struct folding *folding, size_t size_bytes)
{
    const struct state *state = &folding->copy->state;
    folding->copy->folded_bytes += size_bytes;
    folding->uncovered_bytes += (int64_t)size_bytes;
    if (folding->makes_checkpoints && state->offset > folding->sealed_offset &&
        state->update == UPDATE_REST && checkpoint_is_possible(state) &&
        folding_is_checkpoint_due(folding->uncovered_bytes, folding->checkpoint_bytes, false)) {
        folding->checkpoint_bytes = folding_add_checkpoint(&folding->checkpoints, state);
        folding->uncovered_bytes = 0;
    }
}

static enum folding_status add_entry(struct folding *folding, const struct entry *entry)
{
    struct thread_copy *copy = folding->copy;
    /* Redis may have lost the end of the log, which has grown again. */
    if (folding->must_check_last) {
        folding->must_check_last = false;
        return text_equal(entry->record.created_at, copy->state.record_time)
                   ? FOLDING_OK
                   : FOLDING_LACKS_HISTORY;
    }
    if (!checkpoint_can_apply(&copy->state, entry))
        return FOLDING_LACKS_HISTORY;
    if (!state_apply(&copy->state, entry))
        return FOLDING_DAMAGED;
    if (entry->kind == ENTRY_RECORD)
        count_record(folding, entry->length);
    return FOLDING_OK;
}

enum folding_status folding_add(struct folding *folding, const char *lines)
{
    enum folding_status status = FOLDING_OK;
    while (*lines && status == FOLDING_OK) {
        struct entry entry;
        if (!entry_parse(&entry, &lines))
            return FOLDING_DAMAGED;
        status = add_entry(folding, &entry);
        json_free(entry.json);
    }
    return status;
}
