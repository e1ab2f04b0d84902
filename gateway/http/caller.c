/* Who sent a request, and whether a foreign page made a browser send it. */
#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"
#include "gateway/http/internal.h"
#include "gateway/http/origin.h"

static const char *nonempty(const char *value)
{
    return value && *value ? value : NULL;
}

/* A site can point its own name at 127.0.0.1, and its pages then count as the gateway's. */
static bool has_foreign_host(const struct http_exchange *exchange)
{
    const struct http_server_settings *settings = &exchange->server->settings;
    const char *host = http_header(exchange, "Host");
    if (!host || http_host_is_loopback(host) || http_host_has_name_of(host, settings->host))
        return false;
    if (settings->cors_origins)
        LIST_EACH (const char, origin, settings->cors_origins)
            if (http_host_has_name_of(host, http_origin_host(origin)))
                return false;
    return true;
}

static bool has_foreign_origin(const struct http_exchange *exchange)
{
    const char *origin = http_header(exchange, "Origin");
    if (!origin || http_cors_allows(exchange->server, origin))
        return false;

    /* The browser's own word holds behind a proxy too, which hides the scheme and may change Host.
     * Without `auth` it is not enough, since the name that the browser used must be checked. */
    const char *site = http_header(exchange, "Sec-Fetch-Site");
    if (site && exchange->server->settings.auth->mode == AUTH_REQUIRED)
        return !text_equal(site, "same-origin");
    const char *host = http_header(exchange, "Host");
    return !host || strcasecmp(http_origin_host(origin), host) != 0;
}

/* Returns the value that stands for the Authorization header, for the caller to free, or NULL. */
static char *read_authorization(const struct http_exchange *exchange)
{
    const char *header = nonempty(http_header(exchange, "Authorization"));
    const char *token = nonempty(http_query(exchange, "access_token"));

    /* An EventSource cannot set a header. */
    if (token && !auth_bearer_token(header) && text_equal(exchange->method, "GET"))
        return memory_format("Bearer %s", token);
    return memory_copy_string(header);
}

/* A browser adds cookies and Basic credentials by itself, whichever page makes the request. */
static bool relies_on_browser(const struct http_exchange *exchange)
{
    char *authorization = read_authorization(exchange);
    bool relies = exchange->server->settings.auth->url && !auth_bearer_token(authorization) &&
                  (authorization || nonempty(http_header(exchange, "Cookie")));
    free(authorization);
    return relies;
}

bool http_caller_check_site(const struct http_exchange *exchange, struct error *error)
{
    bool local = exchange->server->settings.auth->mode == AUTH_LOCAL;
    if (local && has_foreign_host(exchange))
        return error_set(error, "foreign_host",
                         "without `auth`, the gateway answers only to loopback names and those in "
                         "cors.origins; configure `auth` to serve others");
    if (http_cors_is_preflight(exchange) || !has_foreign_origin(exchange))
        return true;
    if (local || relies_on_browser(exchange))
        return error_set(error, "foreign_origin",
                         "the request comes from a page whose origin is not in cors.origins");
    return true;
}

static void on_verdict(void *context, const struct auth_verdict *verdict)
{
    struct http_exchange *exchange = context;
    struct http_caller *caller = &exchange->caller;
    caller->wait = NULL;
    caller->user = memory_copy_string(verdict->sender.user);
    caller->verdict = *verdict;
    caller->verdict.sender.user = caller->user;
    http_annotate(exchange, "user", caller->user);
    http_exchange_resume(exchange);
}

void http_caller_identify(struct http_exchange *exchange)
{
    /* Or a foreign page could send any token at all, and be recognised by the cookie beside it. */
    const char *cookie = has_foreign_origin(exchange) ? NULL : http_header(exchange, "Cookie");
    char *authorization = read_authorization(exchange);
    struct auth_credentials credentials = {authorization, nonempty(cookie)};
    exchange->caller.wait =
        auth_identify(exchange->server->auth, &credentials, on_verdict, exchange);
    free(authorization);
}

void http_caller_free(struct http_caller *caller)
{
    if (caller->wait)
        auth_wait_cancel(caller->wait);
    free(caller->user);
}

const struct sender *http_sender(const struct http_exchange *exchange, struct error *error)
{
    const struct auth_verdict *verdict = &exchange->caller.verdict;
    if (verdict->outcome == AUTH_KNOWN)
        return &verdict->sender;
    error_set(error, verdict->outcome == AUTH_UNAVAILABLE ? "auth_unavailable" : "unauthorized",
              "%s", verdict->reason);
    return NULL;
}
