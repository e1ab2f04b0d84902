#include "gateway/routes/request.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "gateway/routes/signing.h"
#include "node/mirror/member_watch.h"
#include "node/suggestion.h"

static const struct {
    const char *code;
    unsigned status;
} statuses[] = {
    {"invalid_json", 400},      {"invalid_request", 400},  {"not_found", 404},
    {"unknown_agent", 404},     {"unknown_thread", 404},   {"method_not_allowed", 405},
    {"unauthorized", 401},      {"forbidden", 403},        {"request_too_large", 413},
    {"rate_limited", 429},      {"auth_unavailable", 503}, {"draining", 503},
    {"host_unavailable", 503},  {"overloaded", 503},       {"queue_full", 429},
    {"store_unavailable", 503}, {"thread_busy", 409},      {"credentials_expired", 403},
    {"thread_too_large", 409},  {"thread_exists", 409},    {"budget_exceeded", 429},
    {"unknown_message", 404},   {"unknown_file", 404},     {"uploads_full", 429},
};

static void release(void *context)
{
    struct request *request = context;
    if (request->work)
        request->leave_work(request->work);
    json_free(request->body);
    json_free(request->query);
    view_free(request->view);
    free(request->agent_name);
    free(request->thread_id);
    free(request->stream_path);
    free(request->party);
    (request->free_data ? request->free_data : free)(request->data);
    free(request);
}

struct request *request_create(const struct routes *routes, struct http_exchange *exchange)
{
    struct request *request = memory_allocate(sizeof *request);
    request->routes = routes;
    request->exchange = exchange;
    http_on_close(exchange, release, request);
    return request;
}

const struct agent *request_agent(const struct request *request, struct error *error)
{
    const struct agent *agent = agent_find(request->routes->agents, request->agent_name);
    if (agent && !agent_is_open_to(agent, request->sender)) {
        /* The user is not told that it exists, so the operator is. */
        http_annotate(request->exchange, "closedAgent", agent->name);
        agent = NULL;
    }
    if (!agent && request->agent_name)
        error_set(error, "unknown_agent", "there is no agent named %s", request->agent_name);
    else if (!agent)
        error_set(error, "unknown_agent", "no agent is named default; post to /agent/{agent}");
    return agent;
}

static void on_answered(void *context, cJSON *result, const struct error *error)
{
    struct request *request = context;
    request->work = NULL;
    if (error)
        request_fail(request, error);
    else
        request_respond(request, 200, result);
}

struct operation_listener request_responder(struct request *request)
{
    return (struct operation_listener){on_answered, request};
}

static void forget_operation(void *work)
{
    operation_forget(work);
}

static void fail_for_store(struct request *request)
{
    struct error error;
    error_set(&error, "store_unavailable", "Redis is unavailable");
    request_fail(request, &error);
}

void request_await(struct request *request, struct operation *operation)
{
    request->work = operation;
    request->leave_work = forget_operation;
    if (!operation)
        fail_for_store(request);
}

bool request_require_store(struct request *request)
{
    if (node_is_ready(request->routes->node, request->thread_id))
        return true;
    fail_for_store(request);
    return false;
}

static void on_arrived(void *context, const struct thread_reading *reading,
                       const struct signal *signal, const struct verdict *verdict)
{
    struct request *request = context;
    http_set_crowded(request->exchange, reading->is_crowded);
    if (!signal || verdict->kind != VERDICT_ACCEPTED)
        signing_refresh(request, reading->state);
    if (!signal)
        request->steps->seen(request, reading);
    else if (verdict->kind == VERDICT_REFUSED && !request->steps->takes_refusal)
        request_fail(request, &verdict->refusal);
    else
        request->steps->judged(request, reading, signal, verdict);
}

static void on_entry(void *context, const struct thread_reading *reading, const struct entry *entry)
{
    struct request *request = context;
    http_set_crowded(request->exchange, reading->is_crowded);
    request->steps->entry(request, reading, entry);
}

static void on_failure(void *request, const struct error *error)
{
    request_fail(request, error);
}

static void leave_thread(void *work)
{
    thread_request_leave(work);
}

static void leave_suggestion(void *work)
{
    suggestion_leave(work);
}

static void sign(struct request *request, struct signal *signal)
{
    if (!signal)
        return;
    http_annotate(request->exchange, "runId", signal->run_id);
    signing_sign(request, signal);
}

#define DERIVED_PREFIX "ask:"

static void append_derived_prefix(struct buffer *id, const char *user, const char *tenant)
{
    buffer_append_string(id, DERIVED_PREFIX);
    if (tenant) {
        text_percent_encode(id, tenant, "-._@");
        buffer_append_byte(id, '~');
    }
    text_percent_encode(id, user ? user : "", "-._@");
    buffer_append_byte(id, ':');
}

char *request_derive_thread_id(const struct request *request, const struct agent *agent,
                               const char *message_id)
{
    struct buffer id = {0};
    append_derived_prefix(&id, request->sender->user, request->sender->tenant);
    buffer_format(&id, "%s:%s", agent->name, message_id);
    return buffer_take(&id);
}

static bool is_derived_for(const char *thread_id, const char *user, const char *tenant,
                           bool of_any_user)
{
    struct buffer prefix = {0};
    append_derived_prefix(&prefix, of_any_user ? "" : user, tenant);
    bool matches = strncmp(thread_id, prefix.data, prefix.length - of_any_user) == 0;
    buffer_free(&prefix);
    return matches;
}

/* A tenant's operator may open those of all its users. */
static bool check_derived_id(const struct request *request, struct error *error)
{
    const struct sender *sender = request->sender;
    const char *id = request->thread_id;
    return sender->is_operator || strncmp(id, DERIVED_PREFIX, strlen(DERIVED_PREFIX)) != 0 ||
           is_derived_for(id, sender->user, sender->tenant, sender->is_tenant_operator) ||
           is_derived_for(id, sender->user, NULL, false) ||
           error_set(error, "forbidden",
                     "ids that start with " DERIVED_PREFIX
                     " are kept for the threads that /ask names");
}

bool request_check_thread(struct request *request)
{
    struct error error;
    http_annotate(request->exchange, "threadId", request->thread_id);
    if (check_derived_id(request, &error))
        return request_require_store(request);
    request_fail(request, &error);
    return false;
}

bool request_has_conversation(const struct request *request, const struct state *state,
                              struct view_cache *cache)
{
    (void)request;
    return view_cache_has_conversation(cache, state);
}

bool request_has_history(const struct request *request, const struct state *state,
                         struct view_cache *cache)
{
    (void)request;
    (void)cache;
    return state->history.base_offset == 0;
}

static bool has_enough(void *context, const struct state *state, struct view_cache *cache)
{
    const struct request *request = context;
    return request->steps->has_enough(request, state, cache);
}

static bool find_sink(void *context, const struct event *like, struct delta_sink *sink)
{
    const struct request *request = context;
    if (request->steps->find_sink)
        return request->steps->find_sink(request, like, sink);
    *sink = (struct delta_sink){request->steps->delta, request->exchange};
    return sink->send && !view_has_members(request->view);
}

void request_open_thread(struct request *request, struct signal *signal,
                         const struct thread_place *resume, const struct request_steps *steps)
{
    sign(request, signal);
    if (!request_check_thread(request)) {
        signal_free(signal);
        return;
    }
    request->steps = steps;
    request->leave_work = leave_thread;
    request->work = thread_request_start(
        request->routes->node, request->thread_id, signal, resume, request->sender,
        (struct thread_request_listener){on_arrived, steps->entry ? on_entry : NULL, on_failure,
                                         request, steps->has_enough ? has_enough : NULL,
                                         find_sink});
}

void request_suggest(struct request *request, const struct agent *agent, struct signal *signal,
                     const struct request_steps *steps)
{
    http_annotate(request->exchange, "threadId", request->thread_id);
    sign(request, signal);
    request->steps = steps;
    request->leave_work = leave_suggestion;
    request->work = suggestion_start(
        request->routes->node, agent, signal,
        (struct thread_request_listener){on_arrived, on_entry, on_failure, .context = request});
}

static void *watch_member(void *context, const char *thread_id)
{
    const struct request *request = context;
    return member_watch_start(request->routes->node, thread_id, request->view);
}

static void unwatch_member(void *watch)
{
    member_watch_leave(watch);
}

/* Not a 401, which many clients answer by sending the request again. */
static void on_lapse(void *context, const struct error *cause)
{
    struct request *request = context;
    struct error error = *cause;
    if (!request->is_streaming)
        error_prefix(&error, "the turn goes on in the thread %s, but ", request->thread_id);
    request_fail(request, &error);
}

void request_watch_credentials(struct request *request)
{
    http_on_lapse(request->exchange, on_lapse);
}

void request_open_stream(struct request *request, view_sink *sink)
{
    request_watch_credentials(request);
    http_stream_open(request->exchange);
    request->is_streaming = true;
    if (!sink)
        return;
    request->view = view_create(request->thread_id, sink, request);
    view_watch_members(request->view,
                       (struct member_view_watcher){watch_member, unwatch_member, request});
}

void request_respond(struct request *request, unsigned status, cJSON *json)
{
    struct buffer body = {0};
    json_write(&body, json);
    json_free(json);
    buffer_append_byte(&body, '\n');
    request_respond_bytes(request, status, "application/json", body.data, body.length);
    buffer_free(&body);
}

void request_respond_bytes(struct request *request, unsigned status, const char *content_type,
                           const char *bytes, size_t length)
{
    http_respond(request->exchange, status, content_type, bytes, length);
    release(request);
}

void request_respond_text(struct request *request, const char *content_type, const char *text)
{
    request_respond_bytes(request, 200, content_type, text, strlen(text));
}

void request_fail(struct request *request, const struct error *error)
{
    unsigned status = 500;
    for (size_t index = 0; index < COUNT_OF(statuses); index++) {
        if (text_equal(error->code, statuses[index].code))
            status = statuses[index].status;
    }
    if (request->is_streaming) {
        http_stream_abort(request->exchange);
    } else {
        char seconds[16];
        snprintf(seconds, sizeof seconds, "%d",
                 error->retry_after_s > 0 ? error->retry_after_s : 1);
        if (status == 429 || status == 503)
            http_add_header(request->exchange, "Retry-After", seconds);
        if (status == 401)
            http_add_header(request->exchange, "WWW-Authenticate", "Bearer");
        http_respond_error(request->exchange, status, error);
    }
    release(request);
}

void request_end_stream(struct request *request)
{
    http_stream_end(request->exchange);
    release(request);
}

void request_break_stream(struct request *request)
{
    http_stream_abort(request->exchange);
    release(request);
}
