#include "store/server.h"

#include <stdlib.h>

#include "base/memory.h"
#include "store/advice.h"

static void on_commands_change(void *context)
{
    struct server *server = context;
    if (!server->advised)
        advice_give(server->commands, &server->address);
    server->advised = true;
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
                           const struct redis_endpoint *endpoint, struct server_listener listener)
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
    server->replicas.redis = server->commands;
    return server;
}

void server_close(struct server *server)
{
    redis_close(server->subscriptions);
    redis_close(server->commands);
    if (server->endpoint.host) {
        list_free(&server->address.endpoints);
        free(server->address.label);
        free(server->endpoint.host);
    }
    free(server);
}
