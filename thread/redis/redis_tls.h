/* TLS for connections to Redis. It is OpenSSL's own, since hiredis has none before 1.0 and checks
 * no host name after. */
#pragma once

#include <openssl/types.h>

#include <stddef.h>

#include "base/error.h"

struct redis_tls;

/* Each may be NULL. */
struct redis_tls_settings {
    char *authority_file; /* trusted instead of the system's certificates */
    char *certificate_file;
    char *key_file;    /* if the certificate's file does not have the key */
    char *server_name; /* to expect instead of the host's */
};

/* Copies what it needs. Returns NULL with the code `invalid_configuration`. */
struct redis_tls *redis_tls_create(const struct redis_tls_settings *settings, struct error *error);
void redis_tls_free(struct redis_tls *tls);

/* A session for the caller to free. Its first read or write makes the handshake. */
SSL *redis_tls_begin(const struct redis_tls *tls, int descriptor, const char *host);

/* Why the session's last call failed with SSL_ERROR_SSL. */
void redis_tls_explain(const SSL *session, char *cause, size_t size);
