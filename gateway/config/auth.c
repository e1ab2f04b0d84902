#include "gateway/config/auth.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/http_url.h"
#include "base/memory.h"
#include "base/text.h"
#include "gateway/config/file.h"
#include "gateway/config/values.h"

enum {
    URL_CACHE_MS_DEFAULT = 10 * 1000,
    URL_RECHECK_MS_DEFAULT = 60 * 1000,
    URL_TIMEOUT_MS_DEFAULT = 5 * 1000,
};

static bool read_key(const struct config_node *node, void *keys, struct error *error)
{
    char *key = NULL;
    bool valid = config_read_secret(node, &key, error);
    /* A key that no header can carry would lock the operator out without a word. */
    for (const char *byte = key; valid && *byte; byte++)
        valid = isgraph((unsigned char)*byte) ||
                config_node_fail(node, error, "must be printable ASCII, without spaces");
    if (valid)
        list_append(keys, key);
    else
        free(key);
    return valid;
}

static bool read_keys(const struct config_node *node, void *keys, struct error *error)
{
    return setting_each(node, CONFIG_SEQUENCE, read_key, keys, error);
}

static bool read_public_key(const struct config_node *node, void *field, struct error *error)
{
    const char *file = NULL;
    if (!config_read_text(node, &file, error))
        return false;
    struct buffer contents = {0};
    int cause = config_file_read(&contents, file);
    memory_replace_string(field, buffer_string(&contents));
    buffer_free(&contents);
    return !cause || config_node_fail(node, error, "cannot read the file: %s", strerror(cause));
}

#define AUTH(field) offsetof(struct auth_settings, field)

static bool read_jwt(const struct config_node *node, void *target, struct error *error)
{
    static const struct setting keys[] = {
        {"secret", config_read_secret, AUTH(jwt_secret), false},
        {"publicKeyFile", read_public_key, AUTH(jwt_public_key), false},
        {"algorithm", config_read_filled, AUTH(jwt_algorithm), false},
        {"issuer", config_read_filled, AUTH(jwt_issuer), false},
        {"audience", config_read_filled, AUTH(jwt_audience), false},
        {0},
    };
    struct auth_settings *auth = target;
    if (!setting_read(node, keys, auth, error))
        return false;
    if (!auth->jwt_secret == !auth->jwt_public_key)
        return config_node_fail(node, error, "needs exactly one of secret, publicKeyFile");
    if (auth->jwt_secret && !auth->jwt_algorithm)
        auth->jwt_algorithm = memory_copy_string("HS256");
    return auth->jwt_algorithm ||
           config_node_fail(node, error, "needs the key \"algorithm\" with a public key");
}

static bool check_methods(const struct config_node *node, const struct auth_settings *auth,
                          struct error *error)
{
    if (auth->url)
        return http_url_check(auth->url, error) || config_node_blame(node, error);
    static const char *const url_keys[] = {"urlCache", "urlRecheck", "urlTimeout"};
    for (size_t index = 0; index < COUNT_OF(url_keys); index++) {
        const struct config_node *member = config_node_member(node, url_keys[index]);
        if (member)
            return config_node_fail(member, error, "needs \"url\" beside it");
    }
    return auth->keys.count || auth->jwt_algorithm ||
           config_node_fail(node, error,
                            "needs at least one of keys, jwt and url; to let everyone in, write "
                            "`auth: none`");
}

bool config_read_auth(const struct config_node *node, void *field, struct error *error)
{
    static const struct setting keys[] = {
        {"keys", read_keys, AUTH(keys), false},
        {"jwt", read_jwt, 0, false},
        {"url", config_read_string, AUTH(url), false},
        {"urlCache", config_read_duration, AUTH(url_cache_ms), false},
        {"urlRecheck", config_read_period, AUTH(url_recheck_ms), false},
        {"urlTimeout", config_read_period, AUTH(url_timeout_ms), false},
        {0},
    };
    struct auth_settings *auth = field;
    if (node->kind == CONFIG_SCALAR) {
        auth->mode = AUTH_NONE;
        return text_equal(node->text, "none") ||
               config_node_fail(node, error, "must be none, or a mapping with keys, jwt or url");
    }
    auth->mode = AUTH_REQUIRED;
    auth->url_cache_ms = URL_CACHE_MS_DEFAULT;
    auth->url_recheck_ms = URL_RECHECK_MS_DEFAULT;
    auth->url_timeout_ms = URL_TIMEOUT_MS_DEFAULT;
    if (!setting_read(node, keys, auth, error) || !check_methods(node, auth, error))
        return false;
    return auth_settings_check(auth, error) || config_node_blame(node, error);
}

void config_free_auth(struct auth_settings *auth)
{
    list_free_all(&auth->keys);
    free(auth->jwt_secret);
    free(auth->jwt_public_key);
    free(auth->jwt_algorithm);
    free(auth->jwt_issuer);
    free(auth->jwt_audience);
    free(auth->url);
}

/* Any other name may resolve to something else by the time that it is bound. */
static bool is_loopback(const char *host)
{
    struct in_addr ipv4;
    struct in6_addr ipv6;
    if (inet_pton(AF_INET, host, &ipv4) == 1)
        return ntohl(ipv4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &ipv6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&ipv6);
    return strcasecmp(host, "localhost") == 0;
}

bool config_check_exposure(const struct config *config, struct error *error)
{
    return config->auth.mode != AUTH_LOCAL || is_loopback(config->listen_host) ||
           error_set(error, "invalid_configuration",
                     "listen: %s is not a loopback address, and without `auth` anyone who reaches "
                     "it could use every thread; listen on 127.0.0.1, or set `auth` in a --config "
                     "file (`auth: none` if something else guards the gateway)",
                     config->listen_host);
}
