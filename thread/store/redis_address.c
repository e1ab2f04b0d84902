#include "store/redis_address.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/un.h>

#include "base/memory.h"
#include "base/text.h"

enum {
    DEFAULT_PORT = 6379,
    PORT_MAX = 65535,
    SOCKET_PATH_MAX_BYTES = sizeof((struct sockaddr_un){0}.sun_path) - 1,
};

/* No part of the URL is quoted: in a mistyped one, any part may be the password. */
static bool refuse(struct error *error, const char *problem)
{
    return error_set(error, "invalid_configuration", "the Redis URL %s", problem);
}

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static bool parse_number(const char *start, const char *end, long limit, int *number)
{
    if (start == end || start + strspn(start, "0123456789") != end)
        return false;
    long long value = strtoll(start, NULL, 10);
    if (value > limit)
        return false;
    *number = (int)value;
    return true;
}

/* An empty range leaves `*decoded` NULL. */
static bool decode(char **decoded, const char *start, const char *end, struct error *error)
{
    if (start == end)
        return true;
    struct buffer text = {0};
    bool valid = text_percent_decode(&text, start, (size_t)(end - start));
    *decoded = buffer_take(&text);
    return valid || refuse(error, "has a malformed escape; write a percent sign as %25");
}

/* Steps over the credentials, if any. They end at the last @, so a password may hold @ and /. */
static bool parse_credentials(struct redis_address *address, const char **cursor,
                              struct error *error)
{
    const char *start = *cursor;
    const char *end = strrchr(start, '@');
    if (!end || *start == '/')
        return true;
    const char *colon = memchr(start, ':', (size_t)(end - start));
    if (!colon)
        return refuse(error, "needs user:password or :password before its @");
    *cursor = end + 1;
    return decode(&address->user, start, colon, error) &&
           decode(&address->password, colon + 1, end, error);
}

static bool parse_host(struct redis_address *address, const char **cursor, struct error *error)
{
    bool bracketed = **cursor == '[';
    const char *start = *cursor + bracketed;
    size_t length = strcspn(start, bracketed ? "]" : ":/?# ");
    if (length == 0)
        return refuse(error, "has no host");
    if (bracketed && start[length] != ']')
        return refuse(error, "has no ] after its IPv6 address");
    address->host = memory_require(strndup(start, length));
    *cursor = start + length + bracketed;
    return true;
}

static bool parse_network(struct redis_address *address, const char *cursor, struct error *error)
{
    if (!parse_credentials(address, &cursor, error) || !parse_host(address, &cursor, error))
        return false;

    address->port = DEFAULT_PORT;
    if (*cursor == ':') {
        const char *end = cursor + strcspn(cursor, "/?#");
        if (!parse_number(cursor + 1, end, PORT_MAX, &address->port) || address->port == 0)
            return refuse(error, "needs a port from 1 to 65535");
        cursor = end;
    }
    if (*cursor && strcmp(cursor, "/") != 0 &&
        (*cursor != '/' ||
         !parse_number(cursor + 1, strchr(cursor, '\0'), INT_MAX, &address->database)))
        return refuse(error, "may have only a database's number, such as /0, after its host");

    struct buffer label = {0};
    buffer_format(&label, strchr(address->host, ':') ? "redis://[%s]:%d" : "redis://%s:%d",
                  address->host, address->port);
    if (address->database)
        buffer_format(&label, "/%d", address->database);
    address->label = buffer_take(&label);
    return true;
}

static bool parse_unix(struct redis_address *address, const char *cursor, struct error *error)
{
    if (!parse_credentials(address, &cursor, error))
        return false;
    if (*cursor != '/')
        return refuse(error, "needs an absolute path, as in unix:///run/redis/redis.sock");

    const char *query = strchrnul(cursor, '?');
    if (!decode(&address->socket_path, cursor, query, error))
        return false;
    if (strlen(address->socket_path) > SOCKET_PATH_MAX_BYTES)
        return refuse(error, "has a path that is too long for a Unix socket");

    const char *number = after_prefix(query, "?db=");
    if (*query &&
        (!number || !parse_number(number, strchr(number, '\0'), INT_MAX, &address->database)))
        return refuse(error, "may have only a database's number, such as ?db=0, after its path");

    address->label = memory_format("unix://%s%s", address->socket_path, query);
    return true;
}

static bool parse(struct redis_address *address, const char *url, struct error *error)
{
    const char *rest;
    if ((rest = after_prefix(url, "redis://")))
        return parse_network(address, rest, error);
    if ((rest = after_prefix(url, "unix://")))
        return parse_unix(address, rest, error);
    if (after_prefix(url, "rediss://"))
        return refuse(error, "asks for TLS, which is not supported; connect through a TLS proxy");
    return refuse(error, "must start with redis:// or unix://");
}

bool redis_address_parse(struct redis_address *address, const char *url, struct error *error)
{
    *address = (struct redis_address){0};
    if (parse(address, url, error))
        return true;
    redis_address_free(address);
    return false;
}

void redis_address_free(struct redis_address *address)
{
    free(address->host);
    free(address->socket_path);
    free(address->user);
    free(address->password);
    free(address->label);
    *address = (struct redis_address){0};
}
