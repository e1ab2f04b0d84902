/* Where Redis is and how to log in, from a URL. */
#pragma once

#include "base/error.h"

struct redis_address {
    char *host; /* NULL for a Unix socket */
    int port;
    char *socket_path;
    char *user;     /* may be NULL */
    char *password; /* may be NULL */
    int database;
    char *label; /* the address without credentials, for messages */
};

/* Takes redis://[[user]:password@]host[:port][/database] and
 * unix://[[user]:password@]/path[?db=database]. Fails with the code `invalid_configuration` and a
 * message that never quotes the password, leaving nothing to free. */
bool redis_address_parse(struct redis_address *address, const char *url, struct error *error);
void redis_address_free(struct redis_address *address);
