/* What the fuzz targets share. Most read their input as lines of JSON. */
#pragma once

#include "base/json/json.h"

/* Aborts unless the property holds, which makes libFuzzer keep the input. */
#define REQUIRE(property) ((property) ? (void)0 : fuzz_fail(#property, __FILE__, __LINE__))

/* Each target defines this. No NUL follows the bytes. */
void fuzz_one(const char *bytes, size_t length);

_Noreturn void fuzz_fail(const char *property, const char *file, int line);

/* Returns an array of the lines that are JSON, for the caller to free. */
cJSON *fuzz_parse_lines(const char *bytes, size_t length);

/* Ways to cut an input into the pieces that a socket might deliver. */
enum fuzz_split {
    FUZZ_WHOLE,
    FUZZ_BYTEWISE,
    FUZZ_UNEVEN,
};

/* Gives `take` each piece until it returns false. A piece is freed at once, and ends where its
 * allocation does, so the sanitizer sees a reader that keeps it or reads on. */
void fuzz_feed(const char *bytes, size_t length, enum fuzz_split split,
               bool (*take)(void *context, const char *piece, size_t length), void *context);

bool fuzz_is_utf8(const char *bytes, size_t length);

/* Whether the string is text as base/text.h defines it. */
bool fuzz_is_text(const char *string);

/* Whether the error has that code, and a message that a client can be sent. */
bool fuzz_is_error(const struct error *error, const char *code);

bool fuzz_same_bytes(const struct buffer *left, const struct buffer *right);

/* Stricter than json_equal(): the order of members and the spelling of numbers count. */
bool fuzz_same_json(const cJSON *left, const cJSON *right);
