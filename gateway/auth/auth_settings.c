/* libjwt reports a key that it cannot read just as it does a wrong signature, and only when a token
 * comes. So the key is looked at here, while the operator can still be told. */
#include "gateway/auth/auth_settings.h"

#include <string.h>

#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/memory.h"
#include "base/text.h"

static const struct algorithm {
    const char *name;
    const char *key_kind; /* NULL for one that takes a secret */
    const char *curve;    /* as OpenSSL names it; NULL for RSA */
} algorithms[] = {
    {"HS256", NULL, NULL},
    {"HS384", NULL, NULL},
    {"HS512", NULL, NULL},
    {"RS256", "an RSA", NULL},
    {"RS384", "an RSA", NULL},
    {"RS512", "an RSA", NULL},
    {"ES256", "a P-256", SN_X9_62_prime256v1},
    {"ES384", "a P-384", SN_secp384r1},
    {"ES512", "a P-521", SN_secp521r1},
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

static bool suits(const EVP_PKEY *key, const struct algorithm *algorithm)
{
    char curve[64];
    if (!algorithm->curve)
        return EVP_PKEY_is_a(key, "RSA");
    return EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL) &&
           text_equal(curve, algorithm->curve);
}

static bool check_public_key(const char *pem, const struct algorithm *algorithm,
                             struct error *error)
{
    BIO *input = memory_require(BIO_new_mem_buf(pem, -1));
    /* Without a passphrase to try, OpenSSL would ask for one at the terminal. */
    X509_PUBKEY *parsed = PEM_read_bio_X509_PUBKEY(input, NULL, NULL, "");
    const EVP_PKEY *key = parsed ? X509_PUBKEY_get0(parsed) : NULL;
    bool readable = key != NULL;
    bool suitable = readable && suits(key, algorithm);
    X509_PUBKEY_free(parsed);
    BIO_free(input);
    ERR_clear_error();
    if (!readable)
        return refuse(error, "jwt.publicKeyFile: must hold a whole public key in PEM, starting "
                             "with -----BEGIN PUBLIC KEY-----");
    return suitable || error_set(error, "invalid_configuration",
                                 "jwt.publicKeyFile: must hold %s key, as the algorithm is %s",
                                 algorithm->key_kind, algorithm->name);
}

static bool check_secret(const char *secret, const struct algorithm *algorithm, struct error *error)
{
    if (!algorithm || algorithm->key_kind)
        return refuse(error, "jwt.algorithm: must be HS256, HS384 or HS512 with a secret");
    return !strstr(secret, "-----BEGIN ") ||
           refuse(error, "jwt.secret: is a PEM key, which belongs in publicKeyFile");
}

bool auth_settings_check(const struct auth_settings *settings, struct error *error)
{
    if (!settings->jwt_algorithm)
        return true;
    const struct algorithm *algorithm = find_algorithm(settings->jwt_algorithm);
    if (settings->jwt_secret)
        return check_secret(settings->jwt_secret, algorithm, error);
    if (!algorithm || !algorithm->key_kind)
        return refuse(error, "jwt.algorithm: must be RS256, RS384, RS512, ES256, ES384 or ES512 "
                             "with a publicKeyFile");
    return check_public_key(settings->jwt_public_key, algorithm, error);
}
