/* UUIDs, for peers that take no other kind of id. */
#pragma once

enum {
    UUID_BYTES = 37 /* with its NUL */
};

/* Writes a version 4 UUID that is as unique as `seed` is. */
void uuid_derive(char uuid[UUID_BYTES], const char *seed);
