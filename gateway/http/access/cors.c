/* Tells browsers which pages from other origins may call the gateway with their credentials. */
#include <strings.h>

#include "base/text.h"
#include "gateway/http/internal.h"
#include "gateway/http/syntax/origin.h"

/* Two hours, which is the longest that Chromium remembers a preflight. */
#define PREFLIGHT_MAX_AGE_SECONDS "7200"

static bool allows(const struct http_server *server, const char *origin)
{
    if (!origin)
        return false;
    if (!server->settings.cors_origins)
        return server->settings.auth->mode == AUTH_LOCAL && http_origin_is_loopback(origin);
    LIST_EACH (const char, allowed, server->settings.cors_origins)
        if (text_equal(allowed, origin))
            return true;
    return false;
}

bool http_cors_is_foreign_page(const struct http_exchange *exchange)
{
    const char *origin = http_header(exchange, "Origin");
    if (!origin || allows(exchange->server, origin))
        return false;

    /* The browser's own word holds behind a proxy too, which hides the scheme and may change Host.
     * Without `auth` it is not enough, since the name that the browser used must be checked. */
    const char *site = http_header(exchange, "Sec-Fetch-Site");
    if (site && exchange->server->settings.auth->mode != AUTH_LOCAL)
        return !text_equal(site, "same-origin");
    const char *host = http_header(exchange, "Host");
    return !host || strcasecmp(http_origin_host(origin), host) != 0;
}

void http_cors_add_headers(struct http_exchange *exchange)
{
    /* On every response, or a cache could hand an allowed page one that was made for another. */
    http_add_header(exchange, "Vary", "Origin");

    const char *origin = http_header(exchange, "Origin");
    if (!allows(exchange->server, origin))
        return;
    http_add_header(exchange, "Access-Control-Allow-Origin", origin);
    http_add_header(exchange, "Access-Control-Allow-Credentials", "true");
    http_add_header(exchange, "Access-Control-Expose-Headers", "Retry-After, WWW-Authenticate");
}

bool http_cors_is_preflight(const struct http_exchange *exchange)
{
    return text_equal(exchange->method, "OPTIONS") && http_header(exchange, "Origin") &&
           http_header(exchange, "Access-Control-Request-Method");
}

void http_cors_answer_preflight(struct http_exchange *exchange)
{
    if (allows(exchange->server, http_header(exchange, "Origin"))) {
        /* With credentials, * is not a wildcard. */
        const char *headers = http_header(exchange, "Access-Control-Request-Headers");
        if (headers)
            http_add_header(exchange, "Access-Control-Allow-Headers", headers);
        http_add_header(exchange, "Access-Control-Allow-Methods", "GET, POST, PATCH, DELETE");
        http_add_header(exchange, "Access-Control-Max-Age", PREFLIGHT_MAX_AGE_SECONDS);
        http_add_header(exchange, "Vary", "Access-Control-Request-Headers");
    }
    http_response_label(exchange, MHD_HTTP_NO_CONTENT);
    http_respond(exchange, MHD_HTTP_NO_CONTENT, NULL, "", 0);
}
