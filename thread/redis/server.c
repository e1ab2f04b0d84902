#include "redis/server.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/system/clock.h"
#include "base/system/log.h"
#include "redis/survey.h"

enum {
    LOCATED_MS_MAX = 5000
};

static void follow_replicas(struct server *server, const struct survey_findings *findings)
{
    int64_t now_ms = clock_steady_ms();
    if (findings->was_promoted)
        server->replicas.count = 0;
    /* A node that is cut off along with the primary would not hear of its successor. */
    if (server->address.topology != REDIS_SINGLE && now_ms - server->located_ms > LOCATED_MS_MAX)
        server->replicas.missing_since_ms = 0;
    replicas_follow(&server->replicas, findings->replica_count, findings->may_be_cut_off, now_ms);
}

static void on_findings(void *context, const struct survey_findings *findings)
{
    struct server *server = context;
    if (server->follows_replicas)
        follow_replicas(server, findings);
    if (findings->evicts && !server->evicts)
        log_warning("Redis at %s is given no new work: " SERVER_EVICTS_MESSAGE,
                    server->address.label);
    server->evicts = findings->evicts;
    if (server->is_usable || !redis_is_connected(server->commands))
        return;
    server->is_usable = true;
    server->listener.changed(server->listener.context, server, true);
}

static void on_auxiliary_connected(void *context)
{
    struct server *server = context;
    server->listener.changed(server->listener.context, server, false);
}

static void on_auxiliary_lost(void *context)
{
    struct server *server = context;
    replica_wait_abandon(server->replica_wait);
    server->listener.changed(server->listener.context, server, false);
}

static void open_auxiliaries(struct server *server)
{
    struct redis_listener listener = {on_auxiliary_connected, on_auxiliary_lost, NULL, server};
    server->bulk = redis_open_auxiliary(server->commands, listener);
    server->waits = redis_open_auxiliary(server->commands, listener);
    server->replica_wait = replica_wait_create(&server->replicas, server->commands, server->waits);
}

static void close_auxiliaries(struct server *server)
{
    if (!server->bulk)
        return;
    redis_close(server->bulk);
    redis_close(server->waits);
    replica_wait_free(server->replica_wait);
    server->bulk = server->waits = NULL;
    server->replica_wait = NULL;
}

/* The auxiliary connections come and go with this one, so that they follow it to a new primary. */
static void on_commands_change(void *context)
{
    struct server *server = context;
    server->is_usable = false;
    server->replicas.missing_since_ms = 0;
    if (redis_is_connected(server->commands)) {
        open_auxiliaries(server);
        survey_restart(server->survey);
    } else {
        close_auxiliaries(server);
    }
    server->listener.changed(server->listener.context, server, true);
}

static void on_subscriptions_change(void *context)
{
    static uint64_t session_count;
    struct server *server = context;
    server->session = redis_is_connected(server->subscriptions) ? ++session_count : 0;
    server->listener.changed(server->listener.context, server, false);
}

static void on_pushed(void *context, const redisReply *reply)
{
    struct server *server = context;
    server->listener.pushed(server->listener.context, server, reply);
}

struct server *server_open(uv_loop_t *loop, const struct redis_address *address,
                           const struct redis_endpoint *endpoint, int64_t replica_count,
                           struct server_listener listener)
{
    struct server *server = memory_allocate(sizeof *server);
    server->address = *address;
    server->listener = listener;
    if (endpoint) {
        struct buffer label = {0};
        redis_endpoint_write(&label, endpoint);
        server->endpoint =
            (struct redis_endpoint){memory_copy_string(endpoint->host), endpoint->port};
        server->address.label = buffer_take(&label);
        server->address.endpoints = (struct list){0};
        list_append(&server->address.endpoints, &server->endpoint);
    }
    server->commands =
        redis_open(loop, &server->address,
                   (struct redis_listener){on_commands_change, on_commands_change, NULL, server});
    server->subscriptions =
        redis_open(loop, &server->address,
                   (struct redis_listener){on_subscriptions_change, on_subscriptions_change,
                                           on_pushed, server});
    server->follows_replicas = replica_count == REPLICAS_ALL;
    server->replicas.count = server->follows_replicas ? 0 : replica_count;
    server->survey = survey_open(loop, &server->address, server->commands, server->follows_replicas,
                                 on_findings, server);
    return server;
}

void server_close(struct server *server)
{
    survey_close(server->survey);
    redis_close(server->subscriptions);
    redis_close(server->commands);
    close_auxiliaries(server);
    if (server->endpoint.host) {
        list_free(&server->address.endpoints);
        free(server->address.label);
        free(server->endpoint.host);
    }
    free(server);
}
