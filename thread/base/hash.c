#include "base/hash.h"

uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t length)
{
    for (size_t index = 0; index < length; index++)
        hash = (hash ^ (unsigned char)bytes[index]) * 0x100000001b3;
    return hash;
}
