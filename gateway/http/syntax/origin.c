#include "gateway/http/syntax/origin.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include <curl/curl.h>

#include "base/memory.h"
#include "base/text.h"

/* Returns NULL if nothing is wrong at first sight. */
static const char *find_mistake(const char *text)
{
    if (strchr(text, '*'))
        return "must not have a *: requests carry the user's credentials, so every site that "
               "matched could act as the user; list each origin";
    const char *separator = strstr(text, "://");
    if (!separator)
        return "must start with a scheme, as in https://app.example.com";

    const char *authority = separator + strlen("://");
    size_t length = strcspn(authority, "/?#@");
    if (!length || (authority[length] && strcmp(authority + length, "/") != 0))
        return "must be only a scheme, a host and a port, as in https://app.example.com:8443";
    for (size_t index = 0; index < length; index++)
        if (!isalnum((unsigned char)authority[index]) && !strchr(".-_:[]", authority[index]))
            return "must have a host of letters, digits, dots and dashes; write an international "
                   "name in its xn-- form";
    return NULL;
}

static char *spell(CURLU *url)
{
    char *scheme = NULL, *host = NULL, *port = NULL;
    curl_url_get(url, CURLUPART_SCHEME, &scheme, 0);
    curl_url_get(url, CURLUPART_HOST, &host, 0);
    curl_url_get(url, CURLUPART_PORT, &port, CURLU_NO_DEFAULT_PORT);
    char *origin =
        memory_format("%s://%s%s%s", scheme, host ? host : "", port ? ":" : "", port ? port : "");
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    for (char *letter = origin; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return origin;
}

char *http_origin_normalize(const char *text, struct error *error)
{
    const char *mistake = find_mistake(text);
    if (mistake) {
        error_set(error, "invalid_origin", "%s", mistake);
        return NULL;
    }
    /* Apps and browser extensions have schemes of their own, as in capacitor://localhost. */
    CURLU *url = memory_require(curl_url());
    CURLUcode code = curl_url_set(url, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME);
    char *origin = code == CURLUE_OK ? spell(url) : NULL;
    curl_url_cleanup(url);
    if (!origin)
        error_set(error, "invalid_origin", "is not an origin: %s", curl_url_strerror(code));
    return origin;
}

static size_t name_length(const char *host)
{
    const char *bracket = host[0] == '[' ? strchr(host, ']') : NULL;
    return bracket ? (size_t)(bracket - host) + 1 : strcspn(host, ":");
}

static bool is_loopback_host(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    const char *dot = strrchr(host, '.');
    return text_equal(dot ? dot + 1 : host, "localhost") || text_equal(host, "[::1]");
}

bool http_origin_is_loopback(const char *origin)
{
    if (strncmp(origin, "http://", 7) != 0 && strncmp(origin, "https://", 8) != 0)
        return false;
    struct error ignored;
    char *normal = http_origin_normalize(origin, &ignored);
    bool loopback = false;
    if (text_equal(normal, origin)) {
        char *host = strrchr(normal, '/') + 1;
        host[name_length(host)] = '\0';
        loopback = is_loopback_host(host);
    }
    free(normal);
    return loopback;
}

const char *http_origin_host(const char *origin)
{
    const char *separator = strstr(origin, "://");
    return separator ? separator + strlen("://") : "";
}

bool http_host_is_loopback(const char *host)
{
    char *text = memory_format("http://%s", host);
    struct error ignored;
    char *origin = http_origin_normalize(text, &ignored);
    bool loopback = origin && http_origin_is_loopback(origin);
    free(origin);
    free(text);
    return loopback;
}

bool http_host_has_name_of(const char *host, const char *other)
{
    size_t length = name_length(host);
    return length > 0 && length == name_length(other) && strncasecmp(host, other, length) == 0;
}
