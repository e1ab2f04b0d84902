#include "node/holder/upkeep.h"

#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/system/log.h"
#include "base/system/metrics.h"
#include "core/state/checkpoint.h"
#include "log/archive/mover.h"
#include "log/segment/sealer.h"
#include "log/streams.h"
#include "node/copy/folding.h"

struct upkeep {
    struct node *node;
    struct source *source;
    const char *token;
    void (*changed)(void *context);
    void *context;
    bool archives;
    int64_t archive_offset; /* the thread is to be archived if it still ends here; or 0 */
    bool is_unmeasured;     /* as format 1 left it */
    int64_t tail_bytes;     /* that no sealer has been given */
    struct list checkpoints;
    int64_t through_offset; /* of the job that seals */

    /* A command of a job that failed may still be on its way, and only a new token fences it. */
    bool has_failed;

    /* It waits for one of these at a time. */
    struct store_request *request;
    struct sealer *sealer;
    struct mover *mover;
};

struct upkeep *upkeep_create(struct node *node, struct source *source, const char *token,
                             bool archives, void (*changed)(void *context), void *context)
{
    const struct log_head *head = &source->head;
    struct upkeep *upkeep = memory_allocate(sizeof *upkeep);
    *upkeep = (struct upkeep){node, source, token, changed, .context = context};
    upkeep->archives = archives;
    node->archiving_count += archives;
    upkeep->archive_offset = archives ? head->place.position.offset : 0;
    upkeep->is_unmeasured = head->tail_bytes == LOG_UNMEASURED;
    upkeep->tail_bytes = upkeep->is_unmeasured ? 0 : head->tail_bytes;
    return upkeep;
}

void upkeep_free(struct upkeep *upkeep)
{
    if (!upkeep)
        return;
    upkeep->node->archiving_count -= upkeep->archives;
    store_forget(upkeep->request);
    sealer_forget(upkeep->sealer);
    mover_forget(upkeep->mover);
    checkpoint_list_free(&upkeep->checkpoints);
    free(upkeep);
}

void upkeep_take_checkpoints(struct upkeep *upkeep, struct list *checkpoints)
{
    list_prepend(&upkeep->checkpoints, checkpoints);
}

static size_t count_record_bytes(const struct buffer *lines)
{
    size_t count = 0;
    for (const char *line = buffer_string(lines), *end; (end = strchr(line, '\n')); line = end + 1)
        count += *line == ENTRY_RECORD ? (size_t)(end + 1 - line) : 0;
    return count;
}

size_t upkeep_count(struct upkeep *upkeep, const struct buffer *lines)
{
    size_t count = count_record_bytes(lines);
    upkeep->tail_bytes += (int64_t)count;
    return count;
}

void upkeep_measure(struct upkeep *upkeep, const struct log_head *head)
{
    if (!upkeep_is_busy(upkeep) && head->sealed_offset == upkeep->source->head.sealed_offset)
        upkeep->tail_bytes = head->tail_bytes;
}

bool upkeep_is_busy(const struct upkeep *upkeep)
{
    return upkeep->request || upkeep->sealer || upkeep->mover;
}

static bool wants_checkpoint(const struct upkeep *upkeep, const struct state *state,
                             int64_t tail_bytes)
{
    const struct log_head *head = &upkeep->source->head;
    if (!state || !checkpoint_is_possible(state))
        return false;
    /* One from before the latest summary may make a prompt load much that it does not need. */
    bool is_outdated =
        head->checkpoint_offset && head->checkpoint_offset < state->history.summary_offset;
    return folding_is_checkpoint_due(head->uncovered_bytes + tail_bytes, head->checkpoint_bytes,
                                     is_outdated);
}

static bool wants_archive(const struct upkeep *upkeep, struct upkeep_subject subject)
{
    return subject.offset == upkeep->archive_offset && !(subject.state && subject.state->awake) &&
           subject.offset > upkeep->source->head.archived_offset;
}

bool upkeep_is_due(const struct upkeep *upkeep, struct upkeep_subject subject,
                   const struct buffer *uncounted_lines)
{
    int64_t tail_bytes =
        upkeep->tail_bytes + (int64_t)(uncounted_lines ? count_record_bytes(uncounted_lines) : 0);
    int64_t segment_bytes = subject.state ? limits.segment_bytes : streams_segment_bytes();
    if (upkeep->has_failed || upkeep->node->draining)
        return false;
    return wants_archive(upkeep, subject) ||
           (subject.offset > upkeep->source->head.sealed_offset &&
            (upkeep->is_unmeasured || tail_bytes >= segment_bytes ||
             wants_checkpoint(upkeep, subject.state, tail_bytes)));
}

static void finish(struct upkeep *upkeep, const char *job, const struct log_head *head,
                   const struct error *error)
{
    upkeep->sealer = NULL;
    upkeep->mover = NULL;
    upkeep->has_failed = !head;
    if (head) {
        log_head_free(&upkeep->source->head);
        log_head_copy(&upkeep->source->head, head);
    } else if (error && strcmp(error->code, SOURCE_CHANGED) != 0) {
        log_warning(KEYS_LABEL_FORMAT " could not be %s: %s", KEYS_LABEL(upkeep->source->log_id),
                    job, error->message);
    }
    upkeep->changed(upkeep->context);
}

static void on_sealed(void *context, const struct log_head *head, const struct error *error)
{
    finish(context, "sealed", head, error);
}

static void on_moved(void *context, const struct log_head *head, const struct error *error)
{
    struct upkeep *upkeep = context;
    metrics_add(METRIC_ARCHIVINGS, head ? "done" : "failed", 1);
    upkeep->node->has_archive_failed |= !head;
    finish(upkeep, "archived", head, error);
}

/* A new head has the marks by which the tail is read. */
static void on_head(void *context, const struct store_reply *reply)
{
    struct upkeep *upkeep = context;
    struct source source = {upkeep->source->store, upkeep->source->log_id, reply->head};
    upkeep->request = NULL;
    source.head.place.position = (struct position){upkeep->through_offset, 0};
    if (reply->status == STORE_READ && source.head.sealed_offset < upkeep->through_offset &&
        strcmp(source.head.place.epoch, upkeep->source->head.place.epoch) == 0)
        upkeep->sealer =
            sealer_start(&source, upkeep->token, &upkeep->checkpoints, on_sealed, upkeep);
    if (!upkeep->sealer)
        on_sealed(upkeep, NULL, NULL);
}

void upkeep_start(struct upkeep *upkeep, struct upkeep_subject subject)
{
    const struct source *source = upkeep->source;
    if (subject.offset == source->head.sealed_offset) {
        upkeep->mover = mover_start(source, upkeep->token, on_moved, upkeep);
    } else {
        if (wants_checkpoint(upkeep, subject.state, upkeep->tail_bytes))
            folding_add_checkpoint(&upkeep->checkpoints, subject.state);
        upkeep->through_offset = subject.offset;
        upkeep->tail_bytes = 0;
        upkeep->is_unmeasured = false;
        upkeep->request = store_read(source->store, source->log_id, on_head, upkeep);
    }
    upkeep->has_failed = !upkeep_is_busy(upkeep);
}
