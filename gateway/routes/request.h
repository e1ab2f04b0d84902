/* One request, from its route to its last byte. It frees itself when it is finished or when its
 * client leaves, and a function that finishes it is the last to be given it. */
#pragma once

#include "core/agent.h"
#include "core/view.h"
#include "gateway/routes/routes.h"
#include "runner/visit.h"

struct request;

/* What a route does once it has reached its thread; see runner/visit.h. It is `judged` if it
 * brought a signal and `seen` if not. Unless that finishes the request, `entry` follows the thread.
 */
struct request_steps {
    void (*seen)(struct request *request, const struct thread_sight *sight);
    void (*judged)(struct request *request, const struct thread_sight *sight,
                   const struct signal *signal, const struct verdict *verdict);
    void (*entry)(struct request *request, const struct thread_sight *sight,
                  const struct entry *entry);
};

/* Owns what it points to, except for the routes, the exchange and the steps. */
struct request {
    const struct routes *routes;
    struct http_exchange *exchange;
    char *agent_name; /* from the path, or NULL */
    char *thread_id;
    const struct request_steps *steps;
    struct visit *visit;
    struct view *view; /* of a response that has become a stream */
    void *data;        /* the route's own, released with free() */
};

struct request *request_create(const struct routes *routes, struct http_exchange *exchange);

/* The agent that the path names, or the default one. Returns NULL with the code `unknown_agent`. */
const struct agent *request_agent(const struct request *request, struct error *error);

/* The body, which must be a JSON object, for the caller to free. Returns NULL with the reason. */
cJSON *request_parse_body(const struct request *request, struct error *error);

/* While Redis is away, fails the request and returns false. */
bool request_require_store(struct request *request);

/* Visits `request->thread_id`. Takes `signal` over; it and `resume` may be NULL. */
void request_visit(struct request *request, struct signal *signal,
                   const struct thread_place *resume, const struct request_steps *steps);

/* Makes the response a stream, with a view whose sink is given the request. */
void request_open_stream(struct request *request, view_sink *sink);

/* These finish the request. An error's code decides the status, or breaks an open stream.
 * request_respond() takes `json` over. */
void request_respond(struct request *request, unsigned status, cJSON *json);
void request_fail(struct request *request, const struct error *error);
void request_end_stream(struct request *request);
