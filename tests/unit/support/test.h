/* cmocka, with the headers that it needs first, and helpers that most tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/json/json.h"

#define TEST(name) static void name(void **unused __attribute__((unused)))

/* Parses JSON written with ' for ", so that it reads well in C. The caller frees it. */
cJSON *test_json(const char *quoted);

/* Appends a file of the outside test data, or skips the test if $AGUI_CORPUS_DIR is not set. */
void test_read_corpus(struct buffer *contents, const char *path);
