#include "base/system/random.h"

#include <stdlib.h>

#include <uv.h>

void random_fill(void *bytes, size_t length)
{
    if (uv_random(NULL, NULL, bytes, length, 0, NULL) != 0)
        abort();
}

void random_token(char token[RANDOM_TOKEN_BYTES])
{
    static const char alphabet[] = "0123456789abcdefghjkmnpqrstvwxyz";
    unsigned char bytes[RANDOM_TOKEN_BYTES - 1];
    random_fill(bytes, sizeof bytes);
    for (size_t index = 0; index < sizeof bytes; index++)
        token[index] = alphabet[bytes[index] % 32];
    token[sizeof bytes] = '\0';
}
