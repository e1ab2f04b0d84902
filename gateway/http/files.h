/* A folder of static files, served beside the API. Nothing is remembered between requests, so the
 * folder may be rebuilt or replaced while the gateway runs. */
#pragma once

#include "gateway/http/server.h"

/* Answers a GET or HEAD with a file in `directory`. Returns false, leaving the exchange untouched,
 * if the request is the API's or there is no file that may be served for it. */
bool http_files_answer(const char *directory, struct http_exchange *exchange);

/* True if `path` is a file or folder that requests could reach in `directory`, or would be one
 * once it is created. */
bool http_files_would_expose(const char *directory, const char *path);
