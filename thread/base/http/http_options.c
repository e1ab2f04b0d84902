#include "base/http/http_options.h"

#include <stdlib.h>

#include "base/http/http_trust.h"
#include "base/http/http_url.h"
#include "base/memory.h"

enum {
    /* Both are held for the whole transfer. */
    UPLOAD_BUFFER_BYTES = 16 * 1024, /* curl's smallest */
    RECEIVE_BUFFER_BYTES = 2 * 1024,
};

static struct curl_slist *list_headers(const struct http_request *request)
{
    /* Without this, curl holds a large body back until the server invites it. But curl 7.88 would
     * sign the line as a header, which it then does not send. */
    struct curl_slist *lines =
        request->signer ? NULL : memory_require(curl_slist_append(NULL, "Expect:"));
    JSON_EACH (header, request->headers) {
        /* To curl, `Name:` removes a header and `Name;` sends an empty one. */
        const char *value = header->valuestring;
        char *line = memory_format("%s%s%s", header->string, value[0] ? ": " : ";", value);
        lines = memory_require(curl_slist_append(lines, line));
        free(line);
    }
    return lines;
}

static CURLcode on_tls_setup(CURL *easy __attribute__((unused)), void *tls,
                             void *context __attribute__((unused)))
{
    http_trust_apply(tls);
    return CURLE_OK;
}

static void set_policy(CURL *easy)
{
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    /* Over HTTP/2, curl goes on reading a paused transfer into memory. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "agui-gateway");
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)HTTP_CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)UPLOAD_BUFFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* Otherwise, ending a transfer blocks until its name lookup returns. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    /* A folder of certificates turns curl's cache of them off, and each new TLS connection would
     * then block the loop while the bundle is parsed again. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, on_tls_setup);
    /* Tokens would wait in a compressor. What a server compresses all the same is decoded. */
    curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "identity");
}

static void set_signer(CURL *easy, const struct http_aws_signer *signer)
{
    char *scope = memory_format("aws:amz:%s:%s", signer->region, signer->service);
    curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, scope);
    curl_easy_setopt(easy, CURLOPT_USERNAME, signer->access_key);
    curl_easy_setopt(easy, CURLOPT_PASSWORD, signer->secret_key);
    free(scope);
}

struct curl_slist *http_options_set(CURL *easy, const struct http_request *request)
{
    struct curl_slist *lines = list_headers(request);
    set_policy(easy);
    if (request->signer)
        set_signer(easy, request->signer);
    if (http_url_is_local(request->url))
        curl_easy_setopt(easy, CURLOPT_PROXY, "");
    if (request->at_most_once) {
        /* A server may close an idle connection at any moment. If a request has just left, nothing
         * tells that from a server that read it and died, so no idle connection is safe. */
        curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, 1L);
        curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, 1L);
        /* The side that closes first keeps the port for a minute, and the server has only one. */
        lines = memory_require(curl_slist_append(lines, "Connection: close"));
    }
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, lines);
    if (request->body) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body->length);
        curl_easy_setopt(easy, request->borrows_body ? CURLOPT_POSTFIELDS : CURLOPT_COPYPOSTFIELDS,
                         buffer_string(request->body));
    }
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);
    return lines;
}
