/* Where a request comes from: the name that it was sent to, the client that a proxy forwarded it
 * for, and the page that made a browser send it. */
#include <stdlib.h>
#include <string.h>

#include "gateway/http/internal.h"
#include "gateway/http/syntax/forwarded.h"
#include "gateway/http/syntax/origin.h"

/* A site can point its own name at 127.0.0.1, and its pages then count as the gateway's. */
static bool is_foreign_host(const struct http_server_settings *settings, const char *host)
{
    if (http_host_is_loopback(host) || http_host_has_name_of(host, settings->host))
        return false;
    if (settings->cors_origins)
        LIST_EACH (const char, origin, settings->cors_origins)
            if (http_host_has_name_of(host, http_origin_host(origin)))
                return false;
    return true;
}

static bool check_hosts(const struct http_exchange *exchange, const char *name, struct error *error)
{
    char *hosts = http_head_join(exchange, name, ","), *rest = hosts;
    bool is_foreign = false;
    for (const char *host; !is_foreign && (host = strsep(&rest, ","));)
        is_foreign = is_foreign_host(&exchange->server->settings, host + strspn(host, " "));
    free(hosts);
    return !is_foreign ||
           error_set(error, "foreign_host",
                     "%s: without `auth`, the gateway answers only to loopback names and those in "
                     "cors.origins; configure `auth` to serve others",
                     name);
}

/* A proxy on this machine makes every client look local. */
static bool check_clients(const struct http_exchange *exchange, struct error *error)
{
    for (const char *const *name = http_forwarded_headers; *name; name++) {
        char *value = http_head_join(exchange, *name, ",");
        bool is_local = !value || http_forwarded_is_loopback(*name, value);
        free(value);
        if (!is_local)
            return error_set(error, "foreign_address",
                             "%s: the request was forwarded for another machine, and without "
                             "`auth` it could use every thread; set `auth` in a --config file "
                             "(`auth: none` if the proxy guards the gateway)",
                             *name);
    }
    return true;
}

bool http_site_check(const struct http_exchange *exchange, struct error *error)
{
    bool is_local = exchange->server->settings.auth->mode == AUTH_LOCAL;
    if (is_local && !(check_hosts(exchange, "Host", error) && check_clients(exchange, error) &&
                      check_hosts(exchange, "X-Forwarded-Host", error)))
        return false;
    if (http_cors_is_preflight(exchange) || !http_cors_is_foreign_page(exchange))
        return true;
    if (is_local || http_caller_relies_on_browser(exchange))
        return error_set(error, "foreign_origin",
                         "the request comes from a page whose origin is not in cors.origins");
    return true;
}
