#include "base/http/http_url.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <curl/curl.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"

enum {
    TOKEN_BYTES_MIN = 16
};

static bool invalid(struct error *error, const char *cause)
{
    return error_set(error, "invalid_configuration", "url: %s", cause);
}

bool http_url_check(const char *url, struct error *error)
{
    if (!url)
        return invalid(error, "is required");
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        return invalid(error, "must start with http:// or https://");
    /* Given a third slash, curl would take the start of the path for the host. */
    if (strcspn(strstr(url, "//") + 2, "/?") == 0)
        return invalid(error, "must name a host");
    if (strchr(url, '#'))
        return invalid(error, "must not have a fragment");

    CURLU *parsed = memory_require(curl_url());
    CURLUcode code = curl_url_set(parsed, CURLUPART_URL, url, 0);
    curl_url_cleanup(parsed);
    return code == CURLUE_OK || invalid(error, curl_url_strerror(code));
}

/* `location` may be NULL. Returns NULL if either is malformed. */
static CURLU *resolve(const char *url, const char *location)
{
    CURLU *parsed = memory_require(curl_url());
    unsigned flags = CURLU_URLENCODE | CURLU_ALLOW_SPACE;
    if (curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
        (!location || curl_url_set(parsed, CURLUPART_URL, location, flags) == CURLUE_OK))
        return parsed;
    curl_url_cleanup(parsed);
    return NULL;
}

/* The caller frees the result, which is NULL for a part that is absent. */
static char *copy_part(CURLU *parsed, CURLUPart part)
{
    char *own = NULL;
    curl_url_get(parsed, part, &own, part == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
    char *copy = memory_copy_string(own);
    curl_free(own);
    return copy;
}

static bool is_local_host(char *host)
{
    size_t length = strlen(host);
    if (length && strchr("].", host[length - 1]))
        host[length - 1] = '\0';
    struct in6_addr address;
    if (host[0] == '[' && inet_pton(AF_INET6, host + 1, &address) == 1)
        return IN6_IS_ADDR_LOOPBACK(&address) || IN6_IS_ADDR_UNSPECIFIED(&address) ||
               (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET);
    struct in_addr short_address;
    if (inet_pton(AF_INET, host, &short_address) == 1)
        return !short_address.s_addr || ntohl(short_address.s_addr) >> 24 == IN_LOOPBACKNET;
    const char *dot = strrchr(host, '.');
    return strcasecmp(dot ? dot + 1 : host, "localhost") == 0;
}

bool http_url_is_local(const char *url)
{
    CURLU *parsed = resolve(url, NULL);
    char *host = copy_part(parsed, CURLUPART_HOST);
    bool is_local = host && is_local_host(host);
    free(host);
    curl_url_cleanup(parsed);
    return is_local;
}

static bool has_same_part(CURLU *left, CURLU *right, CURLUPart part)
{
    char *one = copy_part(left, part), *other = copy_part(right, part);
    bool is_same = one && other && strcasecmp(one, other) == 0;
    free(one);
    free(other);
    return is_same;
}

static void carry_part(CURLU *from, CURLU *to, CURLUPart part)
{
    char *value = copy_part(from, part);
    curl_url_set(to, part, value, 0);
    free(value);
}

char *http_url_within_origin(const char *url, const char *location)
{
    CURLU *from = resolve(url, NULL), *to = resolve(url, location);
    char *next = NULL;
    if (has_same_part(from, to, CURLUPART_SCHEME) && has_same_part(from, to, CURLUPART_HOST) &&
        has_same_part(from, to, CURLUPART_PORT)) {
        carry_part(from, to, CURLUPART_USER);
        carry_part(from, to, CURLUPART_PASSWORD);
        next = copy_part(to, CURLUPART_URL);
    }
    curl_url_cleanup(from);
    curl_url_cleanup(to);
    return next;
}

char *http_url_show(const char *url, const char *location)
{
    static const CURLUPart hidden[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY,
                                       CURLUPART_FRAGMENT};
    CURLU *parsed = resolve(url, location);
    for (size_t index = 0; index < COUNT_OF(hidden); index++)
        curl_url_set(parsed, hidden[index], NULL, 0);
    char *whole = copy_part(parsed, CURLUPART_URL);
    curl_url_cleanup(parsed);
    if (!whole)
        return memory_copy_string("a Location that is not a URL");

    struct buffer shown = {0};
    int slash_count = 0;
    for (char *rest = whole, *piece; (piece = strsep(&rest, "/")); slash_count++) {
        if (slash_count > 2 && strlen(piece) >= TOKEN_BYTES_MIN)
            piece = "[redacted]";
        text_from_bytes(&shown, piece, strlen(piece));
        buffer_append_string(&shown, rest ? "/" : "");
    }
    free(whole);
    return buffer_take(&shown);
}
