#include "base/hash.h"

#include <stdio.h>

#include <openssl/sha.h>

#include "base/memory.h"

/* The shift brings the high bits down. Without it the low bits would depend on no others, and
 * collisions would follow from one byte of a seed, which a client can guess. */
uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t length)
{
    for (size_t index = 0; index < length; index++) {
        hash = (hash ^ (unsigned char)bytes[index]) * 0x9e3779b97f4a7c15u;
        hash ^= hash >> 32;
    }
    return hash;
}

void hash_sha256(char text[HASH_SHA256_BYTES], const char *bytes, size_t length)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    memory_require(SHA256((const unsigned char *)bytes, length, digest));
    for (size_t index = 0; index < sizeof digest; index++)
        snprintf(text + 2 * index, 3, "%02x", digest[index]);
}
