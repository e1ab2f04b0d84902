#include "base/http_url.h"

#include <string.h>
#include <strings.h>

#include <curl/curl.h>

#include "base/memory.h"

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
