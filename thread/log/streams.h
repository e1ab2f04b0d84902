/* Streams in Redis, journals included, and the cursors of their processors. Each operation is one
 * call of stream.lua. Paths are those of core/stream/stream_path.h. */
#pragma once

#include "base/json/json.h"
#include "log/store.h"

/* In the set of deadlines and in a wake, it tells a stream's path from a thread's id. */
#define STREAMS_DUE_MARK '\xFF'

enum streams_status {
    STREAMS_FAILED, /* Redis was lost or refused; the script may or may not have run */
    STREAMS_OK,
    STREAMS_HELD,
    STREAMS_RELEASED,
    STREAMS_FENCED,
    STREAMS_NEWER,
    STREAMS_UNREADABLE,
};

/* Borrowed for the callback. */
struct streams_reply {
    enum streams_status status;
    int64_t last_offset;
    char *epoch; /* differs between streams that had the same path; NULL if there was no answer */
    struct list items;   /* char */
    struct error damage; /* with STREAMS_UNREADABLE */
};

struct streams_call;

typedef void streams_answered(void *context, const struct streams_reply *reply);

/* These two are the only way to a stream's records, which are the items of their replies. They
 * answer as streams_send() does. The first gives one page, which may end before `through_offset`.
 * The second takes some offsets of a thread, as an array, and leaves out those that it lacks. */
struct streams_call *streams_read(struct store *store, const char *path, int64_t from_offset,
                                  int64_t through_offset, streams_answered *answered,
                                  void *context);
struct streams_call *streams_fetch(struct store *store, const char *thread_id, const cJSON *offsets,
                                   streams_answered *answered, void *context);

/* These two are not for journals, and work on a full Redis. The first deletes a stream with its
 * cursors and the processors deployed on it, and answers as streams_send() does. The second does so
 * only if it has had no event for `retention_ms`, and no processor needs it. */
struct streams_call *streams_delete(struct store *store, const char *path,
                                    streams_answered *answered, void *context);
void streams_expire(struct store *store, const char *path, int64_t retention_ms);

/* Any other operation is begun, given arguments and sent. */
struct streams_call *streams_begin(struct store *store, const char *operation, const char *path);
void streams_add(struct streams_call *call, const char *argument);
void streams_add_integer(struct streams_call *call, int64_t argument);
void streams_add_claim(struct streams_call *call, const struct store_claim *claim);

/* `event` is one of core/stream/stream_event.h, and `definition` what it deploys, or NULL. A call
 * with events waits for replicas as a signal does. */
void streams_add_event(struct streams_call *call, const cJSON *event, const cJSON *definition);
void streams_require_replicas(struct streams_call *call);

/* Calls back once, later. Returns NULL instead, and frees the call, while the server is away. */
struct streams_call *streams_send(struct streams_call *call, streams_answered *answered,
                                  void *context);

/* Cancels the callback, but not the script. Takes NULL. */
void streams_forget(struct streams_call *call);

/* Fails, with a code for clients, unless the status is STREAMS_OK. */
bool streams_check(const struct streams_reply *reply, struct error *error);

/* The cursors in the reply to `claim` or `cursors`, by slug, for the caller to free. */
cJSON *streams_read_cursors(const struct streams_reply *reply);
