#include "node/holder/committer.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/shared_buffer.h"
#include "base/system/clock.h"
#include "base/system/log.h"
#include "base/system/timer.h"
#include "core/agent/agent.h"
#include "core/state/forwarded.h"
#include "core/stream/stream_path.h"
#include "log/drafts.h"
#include "log/file/file_store.h"
#include "log/search/filter.h"
#include "node/holder/observer.h"
#include "node/mirror/mirror.h"

enum {
    RESEND_INTERVAL_MS = 100
};

struct committer {
    /* A token needs only these, and the start of the commit. */
    bool is_busy;
    bool has_listeners; /* on other nodes */
    struct drafts *drafts;
    commit_answered *answered;
    void *context;
    const struct splice *splice; /* that made the last lines, while it is open; or NULL */
    size_t text_bytes;           /* that it had after them */
    struct bypass *bypass;
    struct thread_place place;

    struct store_commit commit;    /* the last one made */
    cJSON *outlines;               /* of its records */
    struct store_request *request; /* unless it goes as drafts */
    int64_t sent_ms;

    uv_timer_t timer;
    struct node *node;
    const char *thread_id;
    char *path; /* of the journal */
    int64_t renewed_ms;
    bool has_stored_raw;
    bool has_sent_row;
};

static void clear_commit(struct committer *committer)
{
    struct store_commit *commit = &committer->commit;
    commit->has_raw = false;
    json_replace(&committer->outlines, NULL);
    buffer_free(&commit->lines);
    list_free_all(&commit->signal_ids);
    list_free_all(&commit->forwarded);
    memory_replace_string(&commit->row, NULL);
    memory_replace_string(&commit->files, NULL);
    memory_replace_string(&commit->asked_agents, NULL);
    memory_replace_string(&commit->hooked_agents, NULL);
}

void committer_forget_splice(struct committer *committer)
{
    bypass_close(committer->bypass);
    committer->splice = NULL;
}

void committer_free(struct committer *committer)
{
    committer_forget_splice(committer);
    store_forget(committer->request);
    drafts_free(committer->drafts);
    clear_commit(committer);
    free(committer->path);
    timer_close(&committer->timer);
}

static void show(struct committer *committer, const struct thread_place *end)
{
    const struct buffer *lines = &committer->commit.lines;
    if (committer->bypass && lines->length < SHARED_BUFFER_LARGE_BYTES) {
        if (lines->length)
            bypass_send(committer->bypass, lines, end, committer->text_bytes);
        return;
    }
    mirror_tell(committer->node, committer->thread_id, &committer->place, buffer_string(lines));
    if (committer->splice)
        mirror_open_bypass(committer->node, committer->thread_id, &committer->bypass,
                           &(struct bypass_start){committer->splice, *end, committer->text_bytes});
}

static void confirm(struct committer *committer, bool is_stored)
{
    struct thread_place end = committer->place;
    end.position = committer->commit.to;
    end.digest = committer->commit.digest;
    if (is_stored)
        show(committer, &end);
    committer->is_busy = false;
    committer->place = end;
    clear_commit(committer);
}

static char *list_files(const cJSON *outlines)
{
    struct buffer text = {0};
    JSON_EACH (outline, outlines) {
        const cJSON *files = json_get(outline, "files");
        JSON_EACH (file, files)
            buffer_format(&text, "%s %" PRId64 " ", file->string,
                          json_get_integer(files, file->string, 0));
    }
    return text.data;
}

/* The thread has their content now. */
static void remove_uploads(const struct committer *committer)
{
    JSON_EACH (outline, committer->outlines) {
        JSON_EACH (file, json_get(outline, "files"))
            file_store_remove(committer->node->store, file->string);
    }
}

static void send_script(uv_timer_t *timer);

static void on_reply(void *context, const struct store_reply *reply)
{
    struct committer *committer = context;
    const struct store_commit *commit = &committer->commit;
    committer->request = NULL;
    if (reply->status == STORE_FAILED) {
        uv_timer_start(&committer->timer, send_script, RESEND_INTERVAL_MS, 0);
        return;
    }
    if (reply->status == STORE_FENCED)
        log_warning("thread %s: this node has lost its lease", committer->thread_id);
    else if (reply->status != STORE_NEWER)
        observer_read(committer->node->activity, committer->thread_id, committer->outlines);
    bool is_stored = reply->status == STORE_KEPT || reply->status == STORE_RELEASED;
    if (is_stored)
        remove_uploads(committer);
    if (commit->has_processors && commit->to.offset > commit->from.offset)
        committer->node->stream_grew(committer->node, committer->path);

    enum commit_outcome outcome = reply->status == STORE_RELEASED  ? COMMIT_RELEASED
                                  : reply->status != STORE_KEPT    ? COMMIT_ENDED
                                  : commit->action == STORE_APPEND ? COMMIT_APPENDED
                                                                   : COMMIT_RENEWED;
    if (outcome == COMMIT_RENEWED)
        committer->renewed_ms = committer->sent_ms;
    committer->has_listeners =
        reply->listener_count > mirror_listens(committer->node, committer->thread_id);
    drafts_restart(committer->drafts, commit);
    /* One that expires the thread is appended first, and may have a verdict. */
    confirm(committer, is_stored || reply->status == STORE_DELETED);
    committer->answered(committer->context, outcome, &reply->signals);
}

static void send_script(uv_timer_t *timer)
{
    struct committer *committer = timer->data;
    const struct node_settings *settings = &committer->node->settings;
    committer->commit.has_processors = processor_is_possible(settings->processors, committer->path);
    committer->commit.retention_ms = settings->events_retention_ms;
    committer->sent_ms = clock_steady_ms();
    committer->request = store_commit(committer->node->store, committer->thread_id,
                                      &committer->commit, on_reply, committer);
    if (!committer->request)
        uv_timer_start(timer, send_script, RESEND_INTERVAL_MS, 0);
}

static void on_drafts(void *context, bool is_stored)
{
    struct committer *committer = context;
    bool has_renewed = committer->commit.action == STORE_RENEW;
    if (!is_stored) {
        uv_timer_start(&committer->timer, send_script, 0, 0);
        return;
    }
    if (has_renewed)
        committer->renewed_ms = committer->sent_ms;
    if (committer->has_listeners)
        drafts_publish(committer->drafts, &committer->place, &committer->commit.lines);
    confirm(committer, true);
    committer->answered(committer->context, has_renewed ? COMMIT_RENEWED : COMMIT_DRAFTED,
                        &(struct list){0});
}

static void take_lines(struct store_commit *commit, struct batch *batch)
{
    batch_take(batch, &commit->lines);
    commit->to = batch->position;
    commit->digest = thread_place_digest(commit->digest, commit->lines.data, commit->lines.length);
}

static void take_batch(struct committer *committer, struct state *state, struct batch *batch)
{
    struct store_commit *commit = &committer->commit;
    commit->settled_offset = state_settled_offset(state);
    commit->has_raw = batch->has_raw && !committer->has_stored_raw;
    committer->has_stored_raw |= batch->has_raw;
    committer->outlines = batch->outlines;
    batch->outlines = NULL;
    commit->files = list_files(committer->outlines);
    take_lines(commit, batch);
    commit->owner = state->owner;
    commit->tenant = state->tenant;
    commit->asked_agents = memory_copy_string(state->asked_agents);
    commit->upstream_thread_id = state->upstream_thread_id;
    commit->root_id = state->family.parent.root_id;
    commit->opens_drafts = state->turn.model.running_offset > 0;
    forwarded_take_changes(state, &commit->forwarded);
    /* The first of a lease brings the row of a thread of format 1 up to date. */
    bool may_differ =
        !committer->has_sent_row || state->listing.changed_offset > commit->from.offset;
    if (may_differ && state->listing.updated_at && !state->family.parent.id) {
        cJSON *row = state_row(state, committer->thread_id);
        commit->row = filter_print_row(row);
        committer->has_sent_row = true;
        json_free(row);
    }
}

void committer_send(struct committer *committer, const struct commit_order *order)
{
    struct store_commit *commit = &committer->commit;
    assert(!committer->is_busy);
    committer->is_busy = true;
    commit->number++;
    commit->from = commit->to;
    commit->from_digest = commit->digest;
    commit->action = order->action;
    commit->wait_ms = order->wait_ms;
    commit->has_intent = order->has_intent;
    if (order->state && order->batch->is_spliced) {
        /* The state has nothing new since the commit that had the splice's first delta. */
        committer->splice = order->splice;
        committer->text_bytes = order->splice->text->length;
        take_lines(commit, order->batch);
    } else if (order->state) {
        take_batch(committer, order->state, order->batch);
        commit->signal_ids = *order->signal_ids;
        *order->signal_ids = (struct list){0};
    }
    if (order->action == STORE_EXPIRE)
        commit->hooked_agents = agent_list_delete_hooks(committer->node->settings.agents);
    if (order->action == STORE_RENEW)
        committer->sent_ms = clock_steady_ms();
    if (!drafts_send(committer->drafts, commit))
        send_script(&committer->timer);
}

struct committer *committer_create(struct node *node, const char *thread_id, const char *token,
                                   struct thread_place place, int64_t claimed_ms,
                                   commit_answered *answered, void *context)
{
    struct committer *committer = memory_allocate(sizeof *committer);
    *committer = (struct committer){.node = node,
                                    .thread_id = thread_id,
                                    .path = stream_path_of_thread(thread_id),
                                    .answered = answered,
                                    .context = context,
                                    .place = place,
                                    .renewed_ms = claimed_ms};
    timer_open(&committer->timer, node->loop, committer);
    committer->commit =
        (struct store_commit){.token = token, .to = place.position, .digest = place.digest};
    committer->drafts = drafts_create(node->store, thread_id, on_drafts, committer);
    return committer;
}

bool committer_is_busy(const struct committer *committer)
{
    return committer->is_busy;
}

const struct thread_place *committer_place(const struct committer *committer)
{
    return &committer->place;
}

int64_t committer_renewed_ms(const struct committer *committer)
{
    return committer->renewed_ms;
}
