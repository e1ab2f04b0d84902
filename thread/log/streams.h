/* Streams in Redis, journals included, and the cursors of their processors. Each operation is one
 * call of stream.lua. Paths are those of core/stream/stream_path.h. */
#pragma once

#include "base/json.h"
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
};

/* Borrowed for the callback. */
struct streams_reply {
    enum streams_status status;
    int64_t last_offset;
    struct list items; /* char */
};

struct streams_call;

typedef void streams_answered(void *context, const struct streams_reply *reply);

/* An operation is begun, given arguments and sent. */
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
