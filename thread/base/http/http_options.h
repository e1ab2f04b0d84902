/* Tells libcurl what to send, and by which way. Only base/http/http_client.c includes it. */
#pragma once

#include <curl/curl.h>

#include "base/http/http_client.h"

/* Sets all but the callbacks. Returns the header lines, which the caller frees after `easy`. */
struct curl_slist *http_options_set(CURL *easy, const struct http_request *request);
