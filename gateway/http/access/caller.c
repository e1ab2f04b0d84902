/* Who sent a request, and for how long that holds. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/system/clock.h"
#include "base/text.h"
#include "gateway/http/internal.h"

enum {
    /* An app that restarts must not cost every user their stream. */
    FAILED_RECHECKS_MAX = 3,
};

/* Returns the value that stands for the Authorization header, for the caller to free, or NULL. */
static char *read_authorization(const struct http_exchange *exchange)
{
    const char *header = http_header(exchange, "Authorization");
    const char *token = json_get_string(exchange->query, "access_token");

    /* An EventSource cannot set a header. */
    if (token && *token && !auth_bearer_token(header) && text_equal(exchange->method, "GET"))
        return memory_format("Bearer %s", token);
    return header && *header ? memory_copy_string(header) : NULL;
}

/* A page can send it anywhere unasked, whereas a browser first asks whether it may send JSON. */
static bool is_like_a_form(const struct http_exchange *exchange)
{
    const char *type = http_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE);
    return text_equal(exchange->method, "POST") &&
           !(type && strcasestr(type, "application/json") == type);
}

/* With `auth: none`, the gateway's guard may go by those, or just by the browser's network. */
bool http_caller_relies_on_browser(const struct http_exchange *exchange)
{
    const struct auth_settings *settings = exchange->server->settings.auth;
    char *authorization = read_authorization(exchange);
    char *cookie = http_head_join(exchange, "Cookie", "; ");
    bool is_open = settings->mode == AUTH_NONE;
    bool relies = (settings->url || is_open) && !auth_bearer_token(authorization) &&
                  (authorization || cookie || (is_open && is_like_a_form(exchange)));
    free(cookie);
    free(authorization);
    return relies;
}

static void identify(struct http_exchange *exchange, auth_callback *done)
{
    struct http_caller *caller = &exchange->caller;
    struct auth_credentials credentials = {caller->authorization, caller->cookie};
    caller->wait = auth_identify(exchange->server->auth, &credentials, done, exchange);
}

static void on_verdict(void *context, const struct auth_verdict *verdict)
{
    struct http_exchange *exchange = context;
    struct http_caller *caller = &exchange->caller;
    caller->wait = NULL;
    caller->verdict = *verdict;
    caller->verdict.sender = sender_copy(&verdict->sender);
    if (!verdict->sender.user)
        memory_replace_string(&caller->authorization, NULL);
    if (!verdict->is_revocable)
        memory_replace_string(&caller->cookie, NULL);
    http_annotate(exchange, "user", verdict->sender.user);
    http_annotate(exchange, "tenant", verdict->sender.tenant);
    http_exchange_resume(exchange);
}

void http_caller_identify(struct http_exchange *exchange)
{
    /* Or a foreign page could send any token at all, and be recognised by the cookie beside it. */
    if (!http_cors_is_foreign_page(exchange))
        exchange->caller.cookie = http_head_join(exchange, "Cookie", "; ");
    exchange->caller.authorization = read_authorization(exchange);
    identify(exchange, on_verdict);
}

static void lapse(struct http_exchange *exchange, const char *reason)
{
    struct error error;
    error_set(&error, "credentials_expired", "%s", reason);
    if (!exchange->closed)
        return;
    if (exchange->status)
        http_record_refusal(&exchange->record, &error);
    exchange->caller.lapsed(exchange->closed_context, &error);
}

static void on_expiry(uv_timer_t *timer)
{
    lapse(timer->data, "the token has expired");
}

static void on_recheck_due(uv_timer_t *timer);

static void await_recheck(struct http_exchange *exchange)
{
    uv_timer_start(&exchange->caller.timer, on_recheck_due,
                   (uint64_t)exchange->server->settings.auth->url_recheck_ms, 0);
}

/* A role that was gained since takes nothing away from what is open. */
static bool still_holds(const struct sender *before, const struct sender *now)
{
    return text_equal(now->user, before->user) && text_equal(now->tenant, before->tenant) &&
           (!before->is_operator || now->is_operator) &&
           (!before->is_tenant_operator || sender_operates(now, before->tenant));
}

static void on_rechecked(void *context, const struct auth_verdict *verdict)
{
    struct http_exchange *exchange = context;
    struct http_caller *caller = &exchange->caller;
    caller->wait = NULL;
    caller->failed_rechecks = verdict->outcome == AUTH_KNOWN ? 0 : caller->failed_rechecks + 1;
    if (verdict->outcome == AUTH_UNKNOWN || caller->failed_rechecks == FAILED_RECHECKS_MAX)
        lapse(exchange, verdict->reason);
    else if (verdict->outcome == AUTH_KNOWN &&
             !still_holds(&caller->verdict.sender, &verdict->sender))
        lapse(exchange, "auth.url no longer names the same caller");
    else
        await_recheck(exchange);
}

static void on_recheck_due(uv_timer_t *timer)
{
    identify(timer->data, on_rechecked);
}

void http_on_lapse(struct http_exchange *exchange, http_lapse_callback *lapsed)
{
    struct http_caller *caller = &exchange->caller;
    if (!caller->verdict.expires_at_ms && !caller->verdict.is_revocable)
        return;
    caller->lapsed = lapsed;
    uv_timer_init(exchange->server->loop, &caller->timer);
    caller->timer.data = exchange;
    exchange->references++;
    if (caller->verdict.is_revocable)
        await_recheck(exchange);
    else
        uv_timer_start(&caller->timer, on_expiry,
                       (uint64_t)MAX(caller->verdict.expires_at_ms - clock_wall_ms(), 0), 0);
}

void http_caller_free(struct http_caller *caller)
{
    if (caller->wait)
        auth_wait_cancel(caller->wait);
    free(caller->authorization);
    free(caller->cookie);
    sender_free(&caller->verdict.sender);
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

const char *http_caller_token(const struct http_exchange *exchange)
{
    return auth_bearer_token(exchange->caller.authorization);
}

int64_t http_caller_expiry_ms(const struct http_exchange *exchange)
{
    return exchange->caller.verdict.token_expiry_ms;
}
