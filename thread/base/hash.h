/* Hashes of bytes for tables, and for what is stored or compared between nodes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HASH_START UINT64_C(0xcbf29ce484222325)

enum {
    HASH_SHA256_BYTES = 65 /* in hexadecimal, with its NUL */
};

/* Continues `hash` over more bytes. Any part of the result serves as a shorter hash. From a known
 * start it tells accidents apart, and is no defence against someone who seeks a collision. */
uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t length);

/* Takes eight bytes at a time, or a photo would hold up the loop. The result depends on the byte
 * order, and is not to be stored. */
uint64_t hash_long_text(const char *bytes, size_t length);

void hash_sha256(char text[HASH_SHA256_BYTES], const char *bytes, size_t length);
