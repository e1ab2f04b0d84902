/* libjwt reports a key that it cannot read just as it does a wrong signature, and only when a token
 * comes. So the key is looked at here, while the operator can still be told. */
#include "gateway/auth/auth_settings.h"

#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"
#include "gateway/auth/token.h"

#define PEM_BEGIN "-----BEGIN PUBLIC KEY-----"
#define PEM_END "-----END PUBLIC KEY-----"

/* The object identifiers that name a kind of key, in DER. */
#define RSA_IDENTIFIER "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01"
#define P256_IDENTIFIER "\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07"

static const struct algorithm {
    const char *name;
    const char *key_kind; /* NULL for one that takes a secret */
    const char *identifier;
    size_t identifier_bytes;
} algorithms[] = {
    {"HS256", NULL, NULL, 0},
    {"HS384", NULL, NULL, 0},
    {"HS512", NULL, NULL, 0},
    {"RS256", "an RSA", RSA_IDENTIFIER, 11},
    {"RS384", "an RSA", RSA_IDENTIFIER, 11},
    {"RS512", "an RSA", RSA_IDENTIFIER, 11},
    {"ES256", "a P-256", P256_IDENTIFIER, 10},
    {"ES384", "a P-384", "\x06\x05\x2b\x81\x04\x00\x22", 7},
    {"ES512", "a P-521", "\x06\x05\x2b\x81\x04\x00\x23", 7},
};

static bool refuse(struct error *error, const char *message)
{
    return error_set(error, "invalid_configuration", "%s", message);
}

static const struct algorithm *find_algorithm(const char *name)
{
    for (size_t index = 0; index < COUNT_OF(algorithms); index++)
        if (text_equal(algorithms[index].name, name))
            return &algorithms[index];
    return NULL;
}

static bool decode_pem(struct buffer *key, const char *pem)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const char *begin = strstr(pem, PEM_BEGIN);
    const char *end = begin ? strstr(begin + strlen(PEM_BEGIN), "\n" PEM_END) : NULL;
    if (!end || (begin != pem && begin[-1] != '\n'))
        return false;

    unsigned bits = 0, bit_count = 0;
    for (const char *cursor = begin + strlen(PEM_BEGIN); cursor < end; cursor++) {
        if (strchr("= \t\r\n", *cursor))
            continue;
        const char *digit = strchr(digits, *cursor);
        if (!digit)
            return false;
        bits = bits << 6 | (unsigned)(digit - digits);
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            buffer_append_byte(key, (char)(bits >> bit_count));
        }
    }
    return true;
}

/* True if the key is one DER sequence that is as long as it says, so that no line of it is lost. */
static bool is_whole(const struct buffer *key)
{
    const unsigned char *bytes = (const unsigned char *)key->data;
    if (key->length < 4 || bytes[0] != 0x30)
        return false;
    if (bytes[1] == 0x82)
        return key->length - 4 == ((size_t)bytes[2] << 8 | bytes[3]);
    return bytes[1] == 0x81 ? key->length - 3 == bytes[2] : key->length - 2 == bytes[1];
}

static bool check_public_key(const char *pem, const struct algorithm *algorithm,
                             struct error *error)
{
    struct buffer key = {0};
    bool readable = decode_pem(&key, pem) && is_whole(&key);
    bool suitable = readable && memmem(key.data, key.length, algorithm->identifier,
                                       algorithm->identifier_bytes);
    buffer_free(&key);
    if (!readable)
        return refuse(error, "jwt.publicKeyFile: must hold a whole public key in PEM, starting "
                             "with " PEM_BEGIN);
    return suitable || error_set(error, "invalid_configuration",
                                 "jwt.publicKeyFile: must hold %s key, as the algorithm is %s",
                                 algorithm->key_kind, algorithm->name);
}

static bool check_secret(const char *secret, struct error *error)
{
    if (!*secret)
        return refuse(error, "jwt.secret: must not be empty");
    if (strstr(secret, "-----BEGIN "))
        return refuse(error, "jwt.secret: is a PEM key, which belongs in publicKeyFile");
    return true;
}

bool auth_settings_check(const struct auth_settings *settings, struct error *error)
{
    const char *secret = settings->jwt_secret, *public_key = settings->jwt_public_key;
    if (!secret && !public_key) {
        bool wanted = settings->jwt_algorithm || settings->jwt_issuer || settings->jwt_audience;
        return !wanted || refuse(error, "jwt: needs a secret or a publicKeyFile");
    }
    if (secret && public_key)
        return refuse(error, "jwt: takes a secret or a publicKeyFile, not both");
    if (public_key && !settings->jwt_algorithm)
        return refuse(error, "jwt.algorithm: is required with a publicKeyFile, as in RS256");

    const struct algorithm *algorithm = find_algorithm(auth_token_algorithm(settings));
    if (secret && (!algorithm || algorithm->key_kind))
        return refuse(error, "jwt.algorithm: must be HS256, HS384 or HS512 with a secret");
    if (secret)
        return check_secret(secret, error);
    if (!algorithm || !algorithm->key_kind)
        return refuse(error, "jwt.algorithm: must be RS256, RS384, RS512, ES256, ES384 or ES512 "
                             "with a publicKeyFile");
    return check_public_key(public_key, algorithm, error);
}
