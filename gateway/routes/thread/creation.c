/* Threads that no run begins: one that an operator makes for a user, which is also how a
 * conversation is imported, and a fork. */
#include <stdlib.h>

#include "agui/fields.h"
#include "base/memory.h"
#include "base/system/random.h"
#include "base/text.h"
#include "base/uuid.h"
#include "gateway/routes/handlers.h"
#include "node/fork/forking.h"

static void on_judged(struct request *request, const struct thread_reading *reading,
                      const struct signal *signal, const struct verdict *verdict)
{
    (void)signal;
    (void)verdict;
    cJSON *row = state_row(reading->state, request->thread_id);
    json_set_string(row, "status", "idle"); /* the record that says so follows the verdict */
    request_respond(request, 201, row);
}

static char *choose_id(const char *id)
{
    char token[RANDOM_TOKEN_BYTES], uuid[UUID_BYTES];
    random_token(token);
    uuid_derive(uuid, token);
    return memory_copy_string(id ? id : uuid);
}

/* An agent keeps its memory by `upstreamThreadId` alone, so that id could be another tenant's. */
static bool check_sender(const struct sender *sender, const cJSON *body, struct error *error)
{
    if (!sender->is_operator && !sender->is_tenant_operator)
        return error_set(error, "forbidden", "this route is for operators");
    return sender->is_operator || !json_get(body, "upstreamThreadId") ||
           error_set(error, "forbidden", "upstreamThreadId: a tenant's operator may not set it");
}

/* A thread without one is its owner's in every tenant, which must not happen by an oversight. */
static bool check_tenant(const struct request *request, const cJSON *body, struct error *error)
{
    return !request->routes->has_tenants || !request->sender->is_operator ||
           json_member(body, "tenant") ||
           error_set(error, "invalid_request", "tenant: is required, and may be null for none");
}

static struct signal *parse_creation(struct request *request, struct error *error)
{
    static const struct field fields[] = {{"id", FIELD_ID, false}, {0}};
    cJSON *body = input_parse_options(
        request, "id, owner, tenant, agentId, name, messages, metadata, upstreamThreadId", error);
    if (!body)
        return NULL;
    bool fits = fields_check(body, fields, error);
    if (!fits)
        fields_root_error(error);
    if (!check_sender(request->sender, body, error) || !fits ||
        !check_tenant(request, body, error)) {
        json_free(body);
        return NULL;
    }
    request->thread_id = choose_id(json_get_string(body, "id"));
    if (!request->sender->is_operator && !json_get(body, "tenant"))
        json_set_string(body, "tenant", request->sender->tenant);
    return signal_parse_creation(body, error);
}

void handle_create(struct request *request)
{
    static const struct request_steps steps = {.judged = on_judged};
    struct error error;
    struct signal *signal = parse_creation(request, &error);
    if (signal)
        request_open_thread(request, signal, NULL, &steps);
    else
        request_fail(request, &error);
}

static void on_forked(void *context, cJSON *row, const struct error *error)
{
    struct request *request = context;
    request->work = NULL;
    if (error)
        request_fail(request, error);
    else
        request_respond(request, 201, row);
}

static void forget_forking(void *work)
{
    forking_forget(work);
}

static cJSON *parse_fork(struct request *request, struct error *error)
{
    static const struct field fields[] = {{"threadId", FIELD_ID, false},
                                          {"messageId", FIELD_ID, false},
                                          {"sidebar", FIELD_BOOLEAN, false},
                                          {"tools", FIELD_BOOLEAN, false},
                                          {0}};
    cJSON *body = input_parse_options(request, "threadId, messageId, sidebar, tools", error);
    if (!body)
        return NULL;
    if (!fields_check(body, fields, error))
        fields_root_error(error);
    else if (json_get(body, "tools") && !json_get_boolean(body, "sidebar", false))
        error_set(error, "invalid_request", "tools: needs sidebar: true");
    else
        return body;
    json_free(body);
    return NULL;
}

static enum fork_kind kind_of(const cJSON *body)
{
    if (!json_get_boolean(body, "sidebar", false))
        return FORK_PLAIN;
    return json_get_boolean(body, "tools", false) ? FORK_SIDEBAR_WITH_TOOLS : FORK_SIDEBAR;
}

void handle_fork(struct request *request)
{
    struct error error;
    if (!request_check_thread(request))
        return;
    cJSON *body = parse_fork(request, &error);
    if (!body) {
        request_fail(request, &error);
        return;
    }
    char *origin_id = request->thread_id;
    request->thread_id = choose_id(json_get_string(body, "threadId"));
    struct fork_order order = {origin_id,
                               json_get_string(body, "messageId"),
                               request->thread_id,
                               request->sender,
                               http_header(request->exchange, "traceparent"),
                               kind_of(body)};
    if (request_check_thread(request)) {
        request->leave_work = forget_forking;
        request->work = forking_start(request->routes->node, &order,
                                      (struct operation_listener){on_forked, request});
        if (!request->work)
            request_await(request, NULL);
    }
    free(origin_id);
    json_free(body);
}
