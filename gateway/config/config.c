#include "gateway/config/config.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/http/http_trust.h"
#include "base/limits.h"
#include "base/memory.h"
#include "effect/tool/tool.h"
#include "gateway/config/access.h"
#include "gateway/config/agent/agents.h"
#include "gateway/config/agent/forward.h"
#include "gateway/config/agent/mcp.h"
#include "gateway/config/agent/tools.h"
#include "gateway/config/archive.h"
#include "gateway/config/auth.h"
#include "gateway/config/cores.h"
#include "gateway/config/cost.h"
#include "gateway/config/fixed.h"
#include "gateway/config/flags.h"
#include "gateway/config/front_end.h"
#include "gateway/config/limits.h"
#include "gateway/config/parse/address.h"
#include "gateway/config/parse/document.h"
#include "gateway/config/parse/environment.h"
#include "gateway/config/parse/file.h"
#include "gateway/config/parse/snapshot.h"
#include "gateway/config/parse/values.h"
#include "gateway/config/processors.h"
#include "redis/redis_address.h"
#include "redis/replicas.h"

enum {
    WORKERS_MAX = 1024
};

static const char demo[] = {
#include "embedded/demo.yaml.inc"
};

static bool read_listen(const struct config_node *node, void *target, struct error *error)
{
    struct config *config = target;
    return config_read_address(node, &config->listen_host, &config->listen_port, error);
}

static bool read_workers(const struct config_node *node, void *field, struct error *error)
{
    static const struct quantity_range range = {QUANTITY_NUMBER, 1, WORKERS_MAX};
    if (node->kind == CONFIG_SCALAR && strcasecmp(node->text, "auto") == 0) {
        *(int64_t *)field = config_cores();
        return true;
    }
    return quantity_read(node, &range, field, error) ||
           config_node_fail(node, error, "must be auto, or a whole number from 1 to %d",
                            WORKERS_MAX);
}

static bool check_redis(const struct config_node *node, void *field __attribute__((unused)),
                        struct error *error)
{
    struct redis_address address;
    if (!redis_address_parse(&address, node->text, error))
        return config_node_fail(node, error, "%s", error->message);
    redis_address_free(&address);
    return true;
}

static bool read_authorities(const struct config_node *node, void *target, struct error *error)
{
    struct config *config = target;
    char *file = NULL;
    if (!setting_read_value(node, &config_filled, &file, error)) {
        free(file);
        return false;
    }
    struct buffer pem = {0};
    int cause = config_file_read(&pem, file);
    if (cause)
        error_set(error, "", "cannot be read: %s", config_file_explain(cause));
    bool is_first = config_snapshot_mode() == CONFIG_SNAPSHOT_OFF;
    bool valid = (!cause && (is_first ? http_trust_add : http_trust_check)(&pem, error)) ||
                 config_node_fail(node, error, "the file %s", error->message);
    config->authorities = buffer_take(&pem);
    free(file);
    return valid;
}

static const struct setting_type address = {.read = read_listen,
                                            .scalar = "{'type':'string','pattern':':[0-9]+$'}"};

static const struct setting_type workers = {
    .read = read_workers,
    .scalar = "{'anyOf':[{'type':'integer','minimum':1,'maximum':1024},"
              "{'type':'string','pattern':'^(auto|[1-9][0-9]*)$'}]}"};

#define CONFIG(field) offsetof(struct config, field)

static const struct setting retention_keys[] = {
    {"events", &config_period, CONFIG(events_retention_ms), .preset = "10m",
     .help = "How long token-by-token events are kept after a thread comes to rest. Its messages "
             "stay."},
    {"threads", &config_period, CONFIG(threads_retention_ms), .absent = "keep",
     .help =
         "An idle thread is [deleted](operation.md#retention) this long after its last activity."},
    {"streams", &config_period, CONFIG(streams_retention_ms), .absent = "keep",
     .help = "A stream that is no thread's is [deleted](streams.md#retention) this long after its "
             "last event."},
    {"uploads", &config_period, CONFIG(uploads_retention_ms), .preset = "1h",
     .help = "How long an [upload](files.md#how-long-a-file-lasts) that no message uses is kept."},
    {"usage", &config_period, CONFIG(cost.retention_ms), .preset = "400d",
     .help = "How long a day's [usage](cost.md#usage) is kept."},
    {0},
};

static const struct setting drain_keys[] = {
    {"delay", &config_duration, CONFIG(drain_delay_ms), .preset = "0s",
     .help = "After SIGTERM, how long the node still takes work while `/readyz` fails."},
    {"grace", &config_duration, CONFIG(drain_grace_ms), .absent = "No limit",
     .help = "How long calls in flight then have to finish, before their threads are handed over "
             "anyway."},
    {0},
};

static const struct setting top_keys[] = {
    {"listen", &address, .preset = "127.0.0.1:9081",
     .help = "`HOST:PORT`. An address that is not loopback needs `auth`. An IPv6 address needs "
             "quotes: `\"[::1]:9081\"`."},
    {"workers", &workers, CONFIG(worker_count), .preset = "1",
     .help = "How many [processes](deployment.md#workers) serve, each on one core: up to 1024, or "
             "`auto` for as many as the gateway has cores."},
    {"reusePort", &config_boolean, CONFIG(reuses_port), .preset = "false",
     .help = "Lets another gateway [listen on the same port](deployment.md#rolling-restarts), as "
             "during an upgrade. Needs `redis`."},
    {"redis", SETTING_TYPE(.base = &config_string, .check = check_redis), CONFIG(redis_url),
     .absent = "a private `redis-server`",
     .help = "The [URL](#redis-urls) of a Redis, its sentinels or its cluster."},
    {"waitReplicas", SETTING_NUMBER(0, 100), CONFIG(replica_count),
     .absent = "as many as the primary has",
     .help =
         "How many [replicas of Redis](reliability.md#replicas-of-redis) must have stored a signal "
         "before it is acknowledged, and the start of a tool call before the tool is called. `0` "
         "waits for none."},
    /* The shortest leaves room for a renewal behind two waits for replicas. */
    {"lease", SETTING_DURATION(1000, 60000), CONFIG(lease_ms), .built_in = &limits.lease_ms,
     .help = "How long a node that has died or stalled keeps its threads. A shorter one is taken "
             "over sooner, but also after a shorter stall. A request waits five leases for its "
             "thread to answer."},
    {"data", &config_filled, CONFIG(data_directory), .preset = "./agui-gateway-data",
     .help = "Where the private `redis-server` keeps its data."},
    {"static", &config_static, CONFIG(static_directory),
     .help = "A folder with a [front end](#static-files) to serve from the same origin."},
    {"cors", &config_cors, .absent = "none, or loopback origins without `auth`",
     .help = "[Cross-origin requests](#cors) from browsers."},
    {"auth", &config_auth, CONFIG(auth), .absent = "loopback only",
     .help = "[Who may call](#access) the gateway. With `none`, everyone is an operator."},
    {"encryptionKey", &config_encryption_keys, CONFIG(encryption_keys), .absent = "`auth.keys`",
     .help =
         "Encrypts the [tokens that are forwarded](tenants.md#tokens), while Redis has them. At "
         "least 16 bytes, and the same on every node. Of a list, the first encrypts and all "
         "decrypt."},
    {"ca", SETTING_TYPE(.base = &config_text, .read = read_authorities),
     .help = "A PEM file of certificate authorities that [outgoing "
             "requests](outgoing.md#private-authorities) trust besides the system's."},
    {"limits", &config_limits, .help = "[Bounds](#limits) on what comes from outside."},
    {"prices", &config_prices, CONFIG(cost.prices),
     .help = "[Prices](#prices-and-budgets) by a model's name, which may end in `*`."},
    {"budgets", &config_budgets, CONFIG(cost.budgets), .absent = "none",
     .help = "[Bounds](#prices-and-budgets) on what users and tenants spend."},
    {"heartbeat", &config_period, CONFIG(heartbeat_ms), .preset = "15s",
     .help = "How often a quiet event stream gets a comment, so that proxies keep it open."},
    {"retention", SETTING_TYPE(.keys = retention_keys), .help = "How long data is kept."},
    {"archive", &config_archive, .absent = "on with the private Redis",
     .help = "The [archive](#archive), which takes the history of resting threads. `false` turns "
             "it off."},
    {"drain", SETTING_TYPE(.keys = drain_keys), .help = "What SIGTERM does."},
    {"webhook", &config_webhook, CONFIG(webhook),
     .help = "Announces each new [approval](operation.md#approvals), at least once."},
    {"streams", &config_streams, CONFIG(processors),
     .help = "What all [processors](#processors) of streams share."},
    {"processors", &config_processors, CONFIG(processors),
     .help = "The URLs that [process streams](#processors), by slug. They need `streams.secret`."},
    {"codeHost", &config_code_host, CONFIG(processors.code_host),
     .help = "The [host](#the-code-host) that runs deployed code, added tools and code mode."},
    {"agents", &config_agents, CONFIG(agents),
     .help = "[Agents](#agents) by name, required without `--upstream`. `POST /` is the one named "
             "`default`, or the only one."},
    {0},
};

const struct setting_type config_file = {
    .name = "file",
    .keys = top_keys,
    .schema = "{'type':'object','if':{'required':['processors'],'not':{'required':['streams']}},"
              "'then':{'properties':{'processors':{'maxProperties':0}}}}",
};

/* The process whose reload is repeated has made the checks that need the disk. */
static bool is_repeat(void)
{
    return config_snapshot_mode() == CONFIG_SNAPSHOT_REPLAYING;
}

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
    if (is_repeat())
        config_fixed_remove(root);
    struct config_node *agents = config_node_member(root, "agents");
    if (agents && flags->upstream_url)
        config_node_remove(agents, "default");

    config_forward_collect(&config->forwarding);
    bool valid =
        config_environment_expand(root, error) && setting_amend(root, top_keys, config, error) &&
        (config->agents.count || config_node_fail(root, error, "needs the key \"agents\"")) &&
        config_complete_agents(agents, &config->agents, &config->processors, error) &&
        config_complete_access(root, config, error) && config_check_cost(root, config, error);
    config_forward_collect(NULL);
    config_node_free(root);
    return valid;
}

static bool check_safety(const struct config *config, const struct config_flags *flags,
                         struct error *error)
{
    return is_repeat() || (config_check_static(config, flags->file, error) &&
                           config_check_exposure(config, error));
}

static bool read_sources(struct config *config, const struct config_flags *flags,
                         struct error *error)
{
    if (!setting_amend(flags->overrides, top_keys, config, error))
        return false;
    if (flags->upstream_url &&
        !config_add_upstream_agent(&config->agents, flags->upstream_url, error))
        return false;
    if ((flags->demo || flags->file) && !read_document(config, flags, error))
        return false;
    if (!config->redis_url && (config->reuses_port || config->replica_count > 0))
        return error_set(
            error, "invalid_configuration",
            "%s: needs redis, since the private Redis serves one gateway and has no replicas",
            config->reuses_port ? "reusePort" : "waitReplicas");
    if (!config->redis_url)
        config->replica_count = 0;
    if (!config->redis_url && !config->archive && !config->is_archive_off)
        config->archive = archive_settings_within(config->data_directory);
    return check_safety(config, flags, error);
}

static bool begin(struct config *config, struct config_flags *flags, int argument_count,
                  char **arguments, struct error *error)
{
    *config = (struct config){.argument_count = argument_count,
                              .arguments = arguments,
                              .default_limits = limits,
                              .replica_count = REPLICAS_ALL,
                              .drain_grace_ms = CONFIG_GRACE_UNLIMITED,
                              .lease_ms = limits.lease_ms};
    setting_preset(top_keys, config);
    bool valid = config_flags_parse(flags, argument_count, arguments, error);
    config->action = flags->action;
    config->demo = flags->demo;
    return valid;
}

bool config_load(struct config *config, int argument_count, char **arguments, struct error *error)
{
    struct config_flags flags;
    bool valid = begin(config, &flags, argument_count, arguments, error);
    if (valid && (flags.action == CONFIG_SERVE || flags.action == CONFIG_CHECK))
        valid = read_sources(config, &flags, error);
    limits.lease_ms = config->lease_ms;
    config_node_free(flags.overrides);
    return valid;
}

/* A file that is safe as it stands may not be with the address and the folders that stay. */
static bool keep_fixed(struct config *config, struct config *running,
                       const struct config_flags *flags, struct error *error)
{
    config_fixed_exchange(config, running);
    if (check_safety(config, flags, error))
        return true;
    config_fixed_exchange(config, running);
    return error_prefix(error, "with the keys that only a restart changes, ");
}

bool config_reload(struct config *config, struct config *running, struct buffer *snapshot,
                   struct list *kept_keys, struct error *error)
{
    const struct limits former = limits;
    limits = running->default_limits;
    config_snapshot_use(kept_keys ? CONFIG_SNAPSHOT_RECORDING : CONFIG_SNAPSHOT_REPLAYING,
                        snapshot);
    struct config_flags flags;
    bool valid = begin(config, &flags, running->argument_count, running->arguments, error);
    if (is_repeat())
        config_fixed_remove(flags.overrides);
    valid =
        valid && read_sources(config, &flags, error) && keep_fixed(config, running, &flags, error);
    config_snapshot_use(CONFIG_SNAPSHOT_OFF, NULL);
    config_node_free(flags.overrides);
    if (valid && kept_keys)
        config_fixed_compare(config, running, kept_keys);
    if (!valid)
        limits = former;
    limits.lease_ms = former.lease_ms;
    return valid;
}

void config_free(struct config *config)
{
    free(config->listen_host);
    free(config->redis_url);
    free(config->data_directory);
    free(config->static_directory);
    free(config->authorities);
    list_free_all(&config->cors_origins);
    free(config->archive_url);
    free(config->archive_endpoint);
    archive_settings_free(config->archive);
    config_free_auth(&config->auth);
    forwarding_free(&config->forwarding);
    list_free_all(&config->encryption_keys);
    config_free_cost(&config->cost);
    tool_free(config->webhook);
    config_free_processors(&config->processors);
    config_free_agents(&config->agents);
    *config = (struct config){0};
}
