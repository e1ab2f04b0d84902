/* The one hash of bytes that is stored or compared between nodes: 64-bit FNV-1a. It tells accidents
 * apart, and is no defence against someone who seeks a collision. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HASH_START UINT64_C(0xcbf29ce484222325)

/* Continues `hash` over more bytes. */
uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t length);
