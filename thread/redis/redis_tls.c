#include "redis/redis_tls.h"

#include <stdio.h>
#include <stdlib.h>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/memory.h"

struct redis_tls {
    SSL_CTX *context;
    char *server_name;
};

static bool refuse(struct error *error, const char *option, const char *problem, const char *file)
{
    ERR_clear_error();
    return error_set(error, "invalid_configuration", "the Redis URL's %s: cannot read %s from %s",
                     option, problem, file);
}

static bool load(SSL_CTX *context, const struct redis_tls_settings *settings, struct error *error)
{
    const char *certificate = settings->certificate_file;
    const char *key = settings->key_file ? settings->key_file : certificate;
    if (!settings->authority_file)
        SSL_CTX_set_default_verify_paths(context);
    else if (!SSL_CTX_load_verify_file(context, settings->authority_file))
        return refuse(error, "ca", "a PEM certificate", settings->authority_file);
    if (certificate && !SSL_CTX_use_certificate_chain_file(context, certificate))
        return refuse(error, "cert", "a PEM certificate", certificate);

    /* Without a passphrase to try, OpenSSL would ask for one at the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (key && !(SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) &&
                 SSL_CTX_check_private_key(context)))
        return refuse(error, "key", "the unencrypted PEM key of `cert`", key);
    return true;
}

struct redis_tls *redis_tls_create(const struct redis_tls_settings *settings, struct error *error)
{
    struct redis_tls *tls = memory_allocate(sizeof *tls);
    tls->server_name = memory_copy_string(settings->server_name);
    tls->context = memory_require(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_min_proto_version(tls->context, TLS1_2_VERSION);
    SSL_CTX_set_verify(tls->context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_mode(tls->context,
                     SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    if (load(tls->context, settings, error))
        return tls;
    redis_tls_free(tls);
    return NULL;
}

void redis_tls_free(struct redis_tls *tls)
{
    if (!tls)
        return;
    SSL_CTX_free(tls->context);
    free(tls->server_name);
    free(tls);
}

SSL *redis_tls_begin(const struct redis_tls *tls, int descriptor, const char *host)
{
    const char *name = tls->server_name ? tls->server_name : host;
    SSL *session = memory_require(SSL_new(tls->context));
    bool is_address = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name);
    if (!SSL_set_fd(session, descriptor) || (!is_address && !SSL_set1_host(session, name)))
        memory_require(NULL);
    if (!is_address)
        SSL_set_tlsext_host_name(session, name);
    SSL_set_connect_state(session);
    return session;
}

void redis_tls_explain(const SSL *session, char *cause, size_t size)
{
    long verdict = SSL_get_verify_result(session);
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    if (verdict != X509_V_OK)
        snprintf(cause, size, "Its TLS certificate was refused: %s",
                 X509_verify_cert_error_string(verdict));
    else
        snprintf(cause, size, "TLS failed: %s", reason ? reason : "no reason was given");
    /* libcurl reads the same queue. */
    ERR_clear_error();
}
