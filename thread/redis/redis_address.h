/* Where Redis is and how to log in, from a URL. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/list.h"

enum redis_topology {
    REDIS_SINGLE,
    REDIS_SENTINEL,
    REDIS_CLUSTER,
};

struct redis_endpoint {
    char *host;
    int port;
};

struct redis_address {
    enum redis_topology topology;
    struct list endpoints; /* the server, the sentinels or some of the cluster's nodes */
    char *socket_path;     /* instead of those */
    char *user;            /* may be NULL, like the passwords */
    char *password;
    int database;
    char *primary_name; /* by which the sentinels know it */
    char *sentinel_user;
    char *sentinel_password;
    struct redis_tls *tls; /* NULL for plain text */
    char *label;           /* the address without credentials, for messages */
};

/* Takes the URLs in docs/configuration.md, and reads the certificates that one names. Fails with
 * the code `invalid_configuration` and a message that never quotes a password, leaving nothing to
 * free. */
bool redis_address_parse(struct redis_address *address, const char *url, struct error *error);
void redis_address_free(struct redis_address *address);

bool redis_endpoint_equal(const struct redis_endpoint *left, const struct redis_endpoint *right);

/* Appends `host:port`. */
void redis_endpoint_write(struct buffer *text, const struct redis_endpoint *endpoint);

/* Frees the list and its items. */
void redis_endpoints_free(struct list *endpoints);
