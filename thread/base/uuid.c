#include "base/uuid.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <openssl/sha.h>

void uuid_derive(char uuid[UUID_BYTES], const char *seed)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)seed, strlen(seed), digest);
    digest[6] = 0x40 | (digest[6] & 0x0f); /* the version */
    digest[8] = 0x80 | (digest[8] & 0x3f); /* the variant */
    for (size_t index = 0, length = 0; length + 1 < UUID_BYTES; index++) {
        bool starts_group = index == 4 || index == 6 || index == 8 || index == 10;
        length += (size_t)snprintf(uuid + length, UUID_BYTES - length, "%s%02x",
                                   starts_group ? "-" : "", digest[index]);
    }
}
