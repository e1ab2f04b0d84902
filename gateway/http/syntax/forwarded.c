#include "gateway/http/syntax/forwarded.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"

const char *const http_forwarded_headers[] = {
    "Forwarded",
    "X-Forwarded-For",
    "X-Original-Forwarded-For",
    "X-Real-IP",
    "X-Client-IP",
    "X-Cluster-Client-IP",
    "X-Envoy-External-Address",
    "X-Azure-ClientIP",
    "True-Client-IP",
    "CF-Connecting-IP",
    "CloudFront-Viewer-Address",
    "Fastly-Client-IP",
    "Fly-Client-IP",
    NULL,
};

static bool is_loopback_address(const char *text)
{
    struct in_addr ipv4;
    struct in6_addr ipv6;
    if (inet_pton(AF_INET, text, &ipv4) == 1)
        return ntohl(ipv4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    /* A proxy that listens on both families sees 127.0.0.1 as ::ffff:127.0.0.1. */
    return inet_pton(AF_INET6, text, &ipv6) == 1 &&
           (IN6_IS_ADDR_LOOPBACK(&ipv6) ||
            (IN6_IS_ADDR_V4MAPPED(&ipv6) && ipv6.s6_addr[12] == IN_LOOPBACKNET));
}

/* An address may come in quotes, in brackets and with a port. Cuts those off `client`. */
static bool is_loopback_client(char *client)
{
    client += *client == '"';
    bool is_bracketed = *client == '[';
    bool has_one_colon = strchr(client, ':') == strrchr(client, ':');
    client += is_bracketed;
    client[strcspn(client, is_bracketed ? "]" : has_one_colon ? ":\"" : "\"")] = '\0';
    return is_loopback_address(client);
}

bool http_forwarded_is_loopback(const char *name, const char *value)
{
    const char *prefix = text_equal(name, "Forwarded") ? "for=" : "";
    char *copy = memory_copy_string(value), *rest = copy;
    bool is_loopback = true;
    for (char *item; is_loopback && (item = strsep(&rest, ",; \t"));) {
        if (*item && strncasecmp(item, prefix, strlen(prefix)) == 0)
            is_loopback = is_loopback_client(item + strlen(prefix));
    }
    free(copy);
    return is_loopback;
}
