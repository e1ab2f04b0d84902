#include "base/hash.h"

#include <stdio.h>
#include <string.h>

#include <openssl/sha.h>

#include "base/memory.h"

/* The shift brings the high bits down. Without it the low bits would depend on no others, and
 * collisions would follow from one byte of a seed, which a client can guess. */
static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 32;
}

uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t length)
{
    for (size_t index = 0; index < length; index++)
        hash = mix(hash, (unsigned char)bytes[index]);
    return hash;
}

uint64_t hash_long_text(const char *bytes, size_t length)
{
    uint64_t hash = HASH_START;
    for (uint64_t word; length >= sizeof word; bytes += sizeof word, length -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = mix(hash, word);
    }
    return hash_bytes(hash, bytes, length);
}

void hash_sha256(char text[HASH_SHA256_BYTES], const char *bytes, size_t length)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    memory_require(SHA256((const unsigned char *)bytes, length, digest));
    for (size_t index = 0; index < sizeof digest; index++)
        snprintf(text + 2 * index, 3, "%02x", digest[index]);
}
