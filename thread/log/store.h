/* Logs in Redis: those of threads and of plain streams, by the ids of log/keys.h. Each operation is
 * one atomic script, in the folder `lua`. */
#pragma once

#include "base/list.h"
#include "log/archive/archive.h"
#include "log/head.h"
#include "log/scripts.h"
#include "redis/shards.h"

enum {
    STORE_RENEWALS_PER_LEASE = 3,
    STORE_SET_ASIDE_MS = 0, /* a deadline that no other thread has */
};

#define STORE_NEWER_MESSAGE "the thread is stored in the format of a later release of the gateway"

enum store_status {
    STORE_FAILED, /* Redis was lost or refused; the script may or may not have run */
    STORE_CLAIMED,
    STORE_HELD,     /* by someone else */
    STORE_KEPT,     /* the batch is stored, and the lease goes on */
    STORE_RELEASED, /* the batch is stored, and the lease has ended */
    STORE_FENCED,   /* the lease was lost, and nothing was stored */
    STORE_FULL,     /* too many signals wait */
    STORE_DELETED,
    STORE_FORKED, /* so it was not deleted; see log/segment/forks.h */
    STORE_NEWER,  /* the thread has a later release's format, and was left alone */
    STORE_READ,
};

struct store_signal {
    char *id;
    char *ticket;
    const char *json;
    size_t length;
    struct shared_buffer *text; /* which has that, so that a copy of a large signal is free */
};

/* The first copies its strings. */
struct store_signal *store_signal_create(const char *id, const char *ticket, const char *json);
void store_signal_free(struct store_signal *signal);

/* Borrowed for the callback. After STORE_FAILED it has only the status and the problem. */
struct store_reply {
    enum store_status status;
    const char *problem;  /* why it has failed; NULL if the connection was lost */
    struct log_head head; /* of a claim, a read, and the scripts that seal and archive */
    struct list signals;  /* struct store_signal: for the holder, the first of those that wait */
    struct list items; /* char: a thread's claim has the pairs of core/state/forwarded.h; see also
                          log/streams.h */
    int64_t listener_count; /* connections that a commit was published to */
    bool had_lease;         /* before the script ran, so a claim was a takeover */
    bool has_replicas;      /* which may lack the signals that a claim finds */
};

struct store_claim {
    const char *token;
    const char *node_id; /* whose channel is sent the thread's id when a signal comes */
    bool takes_over;     /* a lease that has run out */
};

/* When a claim that brings no signal is made at all. Another node may have been first. */
struct store_condition {
    bool is_due;
    int64_t rested_ms; /* at least, with something to archive; or 0 */
};

/* What a commit does with the lease. It is never released while a signal waits. */
enum store_action {
    STORE_APPEND, /* nothing, and the signals are not looked at */
    STORE_RENEW,
    STORE_SLEEP,  /* release it */
    STORE_REST,   /* release it, and keep the events for `retention_ms` */
    STORE_EXPIRE, /* delete the thread */
};

/* Sending the same commit again is safe. */
struct store_commit {
    const char *token;
    int64_t number; /* differs between the commits of one lease */
    struct position from;
    struct position to;
    uint64_t from_digest; /* of the log up to those two */
    uint64_t digest;
    int64_t settled_offset;
    struct buffer lines;
    struct list signal_ids; /* of the signals that the lines judge */
    struct list forwarded;  /* the changes of core/state/forwarded.h */
    char *row;              /* as filter_print_row() gives it, if it may have changed; or NULL */
    char *files;            /* `ID OFFSET ` of each use (log/file/file_store.h); or NULL */
    bool has_processors;    /* or may have, so new records make its journal due */
    bool has_raw;      /* among its events: RAW or `rawEvent`, so they go when the thread rests */
    bool opens_drafts; /* of log/drafts.h, if it keeps the lease */
    bool has_intent;   /* to act on the outside; it must come with STORE_RENEW */
    const char *owner; /* may be NULL, like the next */
    const char *tenant;

    /* For log/hook_calls.h. Each may be NULL. */
    char *asked_agents; /* as the state has these three */
    const char *upstream_thread_id;
    const char *root_id;
    char *hooked_agents; /* for STORE_EXPIRE, as store_delete() takes them */

    enum store_action action;
    int64_t wait_ms; /* until a released thread is due; negative for never */
    int64_t retention_ms;
};

struct store;
struct store_request;

typedef void store_answered(void *context, const struct store_reply *reply);

/* Borrows `address`, and `archive`, which may be NULL. A deletion, and a commit that has an intent
 * or finds signals, fail unless `replica_count` replicas have confirmed them. That may be
 * REPLICAS_ALL. */
struct store *store_open(uv_loop_t *loop, const struct redis_address *address,
                         int64_t replica_count, struct archive *archive);

/* Unanswered requests fail before it returns. */
void store_close(struct store *store);

uv_loop_t *store_loop(const struct store *store);
struct archive *store_archive(const struct store *store);
struct shards *store_shards(const struct store *store);
const struct redis_address *store_address(const struct store *store);

/* Whether this node may take a lease of the partition that has run out. */
bool store_may_take_over(const struct store *store, unsigned partition);

/* Logs a script's error, but not many in a row. */
void store_complain(struct store *store, const char *problem);

/* These copy their arguments, and call back once, later. They return NULL instead, and do nothing,
 * while the thread's server is away, and for a signal also while shards_objection() has one. A full
 * Redis takes only a signal that `ends_work`. */
struct store_request *store_signal(struct store *store, const char *thread_id,
                                   const struct store_claim *claim, const char *ticket,
                                   const char *json, bool ends_work, store_answered *answered,
                                   void *context);
struct store_request *store_claim(struct store *store, const char *log_id,
                                  const struct store_claim *claim, struct store_condition condition,
                                  store_answered *answered, void *context);
struct store_request *store_commit(struct store *store, const char *thread_id,
                                   const struct store_commit *commit, store_answered *answered,
                                   void *context);

/* Ends the lease of a thread that cannot be read, and leaves it due at STORE_SET_ASIDE_MS. */
struct store_request *store_set_aside(struct store *store, const char *thread_id,
                                      const char *token);

/* Fails if a run of a thread with that id would, and changes nothing. */
struct store_request *store_probe(struct store *store, const char *thread_id, const char *node_id,
                                  store_answered *answered, void *context);

/* Leaves a thread alone unless it has this epoch, or `epoch` is NULL. `owner` may be NULL.
 * `hooked_agents` is what agent_list_delete_hooks() gives: each that the thread has asked is owed a
 * call of log/hook_calls.h. */
struct store_request *store_delete(struct store *store, const char *log_id, const char *epoch,
                                   const char *owner, const char *hooked_agents,
                                   store_answered *answered, void *context);

/* Gives the head. From then on, the holder publishes to whoever had subscribed by then. */
struct store_request *store_read(struct store *store, const char *log_id, store_answered *answered,
                                 void *context);

/* For the other scripts, whose first argument is a token. The rest are added to store_arguments().
 * One that requires replicas is refused and confirmed as a signal is. */
struct store_request *store_begin(struct store *store, enum script script, const char *log_id,
                                  const char *token);
struct redis_command *store_arguments(struct store_request *request);
void store_require_replicas(struct store_request *request);
struct store_request *store_send(struct store_request *request, store_answered *answered,
                                 void *context);

/* Both fill `error` with a code for clients, and return false: the first unless the script has done
 * its work. */
bool store_check(const struct store_reply *reply, struct error *error);
bool store_unavailable(struct error *error);

/* Cancels the callback of an unanswered request, but not the script. Takes NULL. */
void store_forget(struct store_request *request);
