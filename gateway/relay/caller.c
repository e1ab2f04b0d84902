#include "gateway/relay/caller.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <openssl/crypto.h>

#include "base/http/http_headers.h"
#include "base/list.h"
#include "base/memory.h"

static const char *const unsent_names[] = {
    "Accept-Encoding",
    "Connection",
    "Content-Length",
    "Expect",
    "Host",
    "Keep-Alive",
    "Last-Event-ID",
    "Proxy-Authorization",
    "Proxy-Connection",
    "TE",
    "Trailer",
    "Transfer-Encoding",
    "Upgrade",
};

/* They describe the request, its trace or its way here. */
static const char *const varying_patterns[] = {
    "accept",
    "content-*",
    "user-agent",
    "x-run-id",
    "traceparent",
    "tracestate",
    "*-trace-id",
    "sentry-trace",
    "x-cloud-trace-context",
    "b3",
    "baggage",
    "x-b3-*",
    "x-correlation-id",
    "x-datadog-*",
    "x-request-id",
    "x-request-start",
    "forwarded",
    "via",
    "x-envoy-*",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-forwarded-port",
    "x-forwarded-proto",
    "x-forwarded-server",
    "x-real-ip",
};

static void remove_unsent(cJSON *headers)
{
    const cJSON *connection = cJSON_GetObjectItem(headers, "Connection"); /* ignores case */
    char *names = memory_copy_string(cJSON_GetStringValue(connection)), *rest = names;
    for (const char *name; (name = strsep(&rest, ", \t"));)
        http_headers_set(headers, name, NULL);
    free(names);
    for (size_t index = 0; index < COUNT_OF(unsent_names); index++)
        http_headers_set(headers, unsent_names[index], NULL);
}

bool relay_caller_screen(cJSON *headers, struct error *error)
{
    remove_unsent(headers);
    JSON_EACH (header, headers) {
        if (!http_headers_name_is_valid(header->string))
            return error_set(error, "invalid_request",
                             "a header's name holds a character that HTTP forbids");
        if (!http_headers_bytes_are_valid(header->valuestring))
            return error_set(error, "invalid_request",
                             "%s: must be UTF-8 without control characters", header->string);
    }
    return true;
}

static bool is_varying(const char *name)
{
    for (size_t index = 0; index < COUNT_OF(varying_patterns); index++) {
        if (fnmatch(varying_patterns[index], name, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

/* The list itself counts, so no one else can have a credential left out. */
static void remove_forwarded(cJSON *headers)
{
    static const char list[] = "X-Agui-Forwarded";
    char *names = memory_copy_string(cJSON_GetStringValue(cJSON_GetObjectItem(headers, list)));
    char *rest = names;
    for (const char *name; (name = strsep(&rest, ", \t"));) {
        if (strcasecmp(name, list) != 0)
            http_headers_set(headers, name, NULL);
    }
    free(names);
}

struct relay_caller relay_caller_identify(const cJSON *all_headers)
{
    cJSON *headers = json_copy(all_headers);
    remove_forwarded(headers);
    struct list lines = {0};
    JSON_EACH (header, headers) {
        if (is_varying(header->string))
            continue;
        char *line = memory_format("%s:%s\n", header->string, header->valuestring);
        for (char *letter = line; *letter != ':'; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        list_append(&lines, line);
    }
    list_sort_strings(&lines);

    struct buffer text = {0};
    LIST_EACH (const char, line, &lines)
        buffer_append_string(&text, line);
    struct relay_caller caller;
    hash_sha256(caller.digest, buffer_string(&text), text.length);
    buffer_free(&text);
    list_free_all(&lines);
    json_free(headers);
    return caller;
}

bool relay_caller_equal(const struct relay_caller *left, const struct relay_caller *right)
{
    return CRYPTO_memcmp(left->digest, right->digest, sizeof left->digest) == 0;
}
