/* One request, from its route to its last byte. It frees itself when it is finished or when its
 * client leaves, and a function that finishes it is the last to be given it. */
#pragma once

#include "core/agent/agent.h"
#include "gateway/routes/routes.h"
#include "node/operation.h"
#include "node/thread_request.h"
#include "view/view.h"

struct request;

/* What a route does once it has reached its thread; see node/thread_request.h. It is `judged` if it
 * brought a signal and `seen` if not. Unless that finishes the request, `entry` follows. */
struct request_steps {
    /* Whether a state has as much history as the route needs. NULL if it needs none. */
    bool (*has_enough)(const struct request *request, const struct state *state,
                       struct view_cache *cache);

    void (*seen)(struct request *request, const struct thread_reading *reading);
    void (*judged)(struct request *request, const struct thread_reading *reading,
                   const struct signal *signal, const struct verdict *verdict);
    void (*entry)(struct request *request, const struct thread_reading *reading,
                  const struct entry *entry);

    /* May run in place of `entry` for a bare delta, while the view shows no members; or NULL. */
    void (*delta)(void *exchange, const struct bare_delta *delta);

    /* In place of that, for a response without such a view: as a mirror's listener has it. */
    bool (*find_sink)(const struct request *request, const struct event *like,
                      struct delta_sink *sink);

    bool takes_refusal; /* in `judged`; otherwise a refused signal fails the request */
};

/* Owns what it points to, except for the routes, the exchange, the sender and the steps. */
struct request {
    const struct routes *routes;
    struct http_exchange *exchange;
    const struct sender *sender; /* NULL on a public route */
    char *agent_name;            /* from the path, or NULL */
    char *thread_id;
    char *stream_path;
    char *party; /* the user, tenant, file or asset that the path names, or NULL */
    bool is_streaming;
    cJSON *body;  /* in place of the exchange's, until it is parsed; or NULL */
    cJSON *query; /* the same for a request that came in another's body */
    const struct request_steps *steps;
    void *work; /* what it waits for, such as a thread request; or NULL */
    void (*leave_work)(void *work);
    struct view *view; /* of a response that has become a stream */
    void *data;        /* the route's own, released with the next, or else with free() */
    void (*free_data)(void *data);
};

struct request *request_create(const struct routes *routes, struct http_exchange *exchange);

/* The agent that the path names, or the default one. Returns NULL with the code `unknown_agent`,
 * also for one that is closed to the sender. */
const struct agent *request_agent(const struct request *request, struct error *error);

/* Makes an operation the request's work, or fails it for NULL. */
void request_await(struct request *request, struct operation *operation);

/* Finishes the request with an operation's result or error. */
struct operation_listener request_responder(struct request *request);

/* While Redis is away, fails the request and returns false. */
bool request_require_store(struct request *request);

/* The id of the thread that /ask derives from a message's, for the caller to free. It can be
 * guessed, so request_check_thread() lets a user open only those derived for that user. */
char *request_derive_thread_id(const struct request *request, const struct agent *agent,
                               const char *message_id);

/* Fails the request and returns false unless its thread may be read, as far as can be told here. */
bool request_check_thread(struct request *request);

/* Opens `request->thread_id`. Takes `signal` over; it and `resume` may be NULL. The steps run only
 * while the thread is open to the sender. */
void request_open_thread(struct request *request, struct signal *signal,
                         const struct thread_place *resume, const struct request_steps *steps);

/* The same for a run that is not stored. */
void request_suggest(struct request *request, const struct agent *agent, struct signal *signal,
                     const struct request_steps *steps);

/* A `has_enough` for a route that sends snapshots, and one for a route that needs all history. */
bool request_has_conversation(const struct request *request, const struct state *state,
                              struct view_cache *cache);
bool request_has_history(const struct request *request, const struct state *state,
                         struct view_cache *cache);

/* For a response that may take long: fails the request when the sender's credentials run out. Call
 * it once. A stream does so by itself. */
void request_watch_credentials(struct request *request);

/* Makes the response a stream, with a view whose sink, if there is one, is given the request. */
void request_open_stream(struct request *request, view_sink *sink);

/* These finish the request. An error's code decides the status, or breaks an open stream.
 * request_respond() takes `json` over. */
void request_respond(struct request *request, unsigned status, cJSON *json);
void request_respond_bytes(struct request *request, unsigned status, const char *content_type,
                           const char *bytes, size_t length);
void request_respond_text(struct request *request, const char *content_type, const char *text);
void request_fail(struct request *request, const struct error *error);
void request_end_stream(struct request *request);
void request_break_stream(struct request *request);
