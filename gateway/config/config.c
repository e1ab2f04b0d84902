#include "gateway/config/config.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/http_trust.h"
#include "base/memory.h"
#include "effect/tool/tool.h"
#include "gateway/config/agents.h"
#include "gateway/config/auth.h"
#include "gateway/config/document.h"
#include "gateway/config/environment.h"
#include "gateway/config/file.h"
#include "gateway/config/flags.h"
#include "gateway/config/front_end.h"
#include "gateway/config/limits.h"
#include "gateway/config/processors.h"
#include "gateway/config/tools.h"
#include "gateway/config/values.h"
#include "redis/redis_address.h"
#include "redis/replicas.h"

enum {
    LISTEN_PORT_DEFAULT = 9081,
    HEARTBEAT_MS_DEFAULT = 15 * 1000,
    EVENTS_RETENTION_MS_DEFAULT = 10 * 60 * 1000,
    DRAIN_GRACE_MS_DEFAULT = 25 * 1000,
};

static const char demo[] = {
#include "embedded/demo.yaml.inc"
};

static bool read_listen(const struct config_node *node, void *target, struct error *error)
{
    struct config *config = target;
    const char *text = node->kind == CONFIG_SCALAR ? node->text : "";
    bool bracketed = text[0] == '[';
    const char *host = text + bracketed;
    size_t host_length = strcspn(host, bracketed ? "[]/ " : ":[]/ ");
    const char *separator = bracketed ? "]:" : ":";
    if (!host_length || strncmp(host + host_length, separator, strlen(separator)) != 0)
        return config_node_fail(node, error, "must be HOST:PORT, as in 0.0.0.0:9081 or [::1]:9081");

    const char *digits = host + host_length + strlen(separator);
    char *end;
    long port = strtol(digits, &end, 10);
    if (!isdigit((unsigned char)digits[0]) || *end || port > UINT16_MAX)
        return config_node_fail(node, error, "must be HOST:PORT, with a port from 0 to %d",
                                UINT16_MAX);
    free(config->listen_host);
    config->listen_host = memory_format("%.*s", (int)host_length, host);
    config->listen_port = (int)port;
    return true;
}

static bool read_redis(const struct config_node *node, void *field, struct error *error)
{
    if (!config_read_string(node, field, error))
        return false;
    struct redis_address address;
    if (!redis_address_parse(&address, node->text, error))
        return config_node_fail(node, error, "%s", error->message);
    redis_address_free(&address);
    return true;
}

static bool read_authorities(const struct config_node *node, void *target, struct error *error)
{
    (void)target;
    char *file = NULL;
    if (!config_read_filled(node, &file, error))
        return false;
    struct buffer pem = {0};
    int cause = config_file_read(&pem, file);
    if (cause)
        error_set(error, "", "cannot be read: %s", strerror(cause));
    bool valid = (!cause && http_trust_add(&pem, error)) ||
                 config_node_fail(node, error, "the file %s", error->message);
    buffer_free(&pem);
    free(file);
    return valid;
}

#define CONFIG(field) offsetof(struct config, field)

static bool read_retention(const struct config_node *node, void *config, struct error *error)
{
    static const struct setting keys[] = {
        {"events", config_read_period, CONFIG(events_retention_ms), false},
        {"threads", config_read_period, CONFIG(threads_retention_ms), false},
        {0},
    };
    return setting_read(node, keys, config, error);
}

static bool read_drain(const struct config_node *node, void *config, struct error *error)
{
    static const struct setting keys[] = {
        {"delay", config_read_duration, CONFIG(drain_delay_ms), false},
        {"grace", config_read_duration, CONFIG(drain_grace_ms), false},
        {0},
    };
    return setting_read(node, keys, config, error);
}

static bool read_replica_count(const struct config_node *node, void *field, struct error *error)
{
    return config_read_integer(node, 0, 100, field, error);
}

static const struct setting top_keys[] = {
    {"listen", read_listen, 0, false},
    {"reusePort", config_read_boolean, CONFIG(reuses_port), false},
    {"redis", read_redis, CONFIG(redis_url), false},
    {"waitReplicas", read_replica_count, CONFIG(replica_count), false},
    {"data", config_read_filled, CONFIG(data_directory), false},
    {"static", config_read_static, CONFIG(static_directory), false},
    {"cors", config_read_cors, 0, false},
    {"auth", config_read_auth, CONFIG(auth), false},
    {"ca", read_authorities, 0, false},
    {"limits", config_read_limits, 0, false},
    {"heartbeat", config_read_period, CONFIG(heartbeat_ms), false},
    {"retention", read_retention, 0, false},
    {"drain", read_drain, 0, false},
    {"webhook", config_read_webhook, CONFIG(webhook), false},
    {"streams", config_read_streams, CONFIG(processors), false},
    {"processors", config_read_processors, CONFIG(processors), false},
    {"agents", config_read_agents, CONFIG(agents), false},
    {0},
};

static bool read_document(struct config *config, const struct config_flags *flags,
                          struct error *error)
{
    struct config_node *root =
        flags->demo ? config_document_parse("examples/demo.yaml", demo, sizeof demo - 1, error)
                    : config_document_read(flags->file, error);
    if (!root)
        return false;
    /* A value that a flag replaces is never looked at, so its variables need not be set. */
    LIST_EACH (const struct config_node, override, &flags->overrides->children)
        config_node_remove(root, override->key);
    struct config_node *agents = config_node_member(root, "agents");
    if (agents && flags->upstream_url)
        config_node_remove(agents, "default");

    bool valid =
        config_environment_expand(root, error) && setting_read(root, top_keys, config, error) &&
        (config->agents.count || config_node_fail(root, error, "needs the key \"agents\""));
    config_node_free(root);
    return valid;
}

static bool read_sources(struct config *config, const struct config_flags *flags,
                         struct error *error)
{
    if (!setting_read(flags->overrides, top_keys, config, error))
        return false;
    if (flags->upstream_url &&
        !config_add_upstream_agent(&config->agents, flags->upstream_url, error))
        return false;
    if ((flags->demo || flags->file) && !read_document(config, flags, error))
        return false;
    if (!config->redis_url && (config->reuses_port || config->replica_count > 0))
        return error_set(
            error, "invalid_configuration",
            "%s: needs redis, since the private Redis serves one process and has no replicas",
            config->reuses_port ? "reusePort" : "waitReplicas");
    if (!config->redis_url)
        config->replica_count = 0;
    return config_check_static(config, flags->file, error) && config_check_exposure(config, error);
}

bool config_load(struct config *config, int argument_count, char **arguments, struct error *error)
{
    *config = (struct config){
        .listen_host = memory_copy_string("127.0.0.1"),
        .listen_port = LISTEN_PORT_DEFAULT,
        .replica_count = REPLICAS_ALL,
        .data_directory = memory_copy_string("./agui-gateway-data"),
        .heartbeat_ms = HEARTBEAT_MS_DEFAULT,
        .events_retention_ms = EVENTS_RETENTION_MS_DEFAULT,
        .drain_grace_ms = DRAIN_GRACE_MS_DEFAULT,
    };
    struct config_flags flags;
    bool valid = config_flags_parse(&flags, argument_count, arguments, error);
    config->action = flags.action;
    config->demo = flags.demo;
    if (valid && (flags.action == CONFIG_SERVE || flags.action == CONFIG_CHECK))
        valid = read_sources(config, &flags, error);
    config_node_free(flags.overrides);
    return valid;
}

void config_free(struct config *config)
{
    free(config->listen_host);
    free(config->redis_url);
    free(config->data_directory);
    free(config->static_directory);
    list_free_all(&config->cors_origins);
    config_free_auth(&config->auth);
    tool_free(config->webhook);
    config_free_processors(&config->processors);
    config_free_agents(&config->agents);
    http_trust_clear();
    *config = (struct config){0};
}
