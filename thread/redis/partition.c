#include "redis/partition.h"

#include <stdint.h>
#include <stdio.h>

enum {
    SLOT_COUNT = 16384
};

/* FNV-1a, with all four bytes folded into one. It is not hash_bytes(), since it has named the
 * keys of every thread from the first format on. */
unsigned partition_of(const char *id)
{
    uint32_t hash = 0x811c9dc5;
    for (const char *byte = id; *byte; byte++)
        hash = (hash ^ (unsigned char)*byte) * 0x01000193;
    hash ^= hash >> 16;
    return (hash ^ hash >> 8) % PARTITION_COUNT;
}

/* CRC-16/XMODEM of the hash tag. */
unsigned partition_slot(unsigned partition)
{
    char tag[12];
    snprintf(tag, sizeof tag, "%u", partition);
    unsigned sum = 0;
    for (const char *digit = tag; *digit; digit++) {
        sum ^= (unsigned)*digit << 8;
        for (int bit = 0; bit < 8; bit++)
            sum = sum & 0x8000 ? sum << 1 ^ 0x1021 : sum << 1;
    }
    return sum % SLOT_COUNT;
}
