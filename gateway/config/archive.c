#include "gateway/config/archive.h"

#include <strings.h>

#include "gateway/config/config.h"
#include "gateway/config/parse/values.h"

static const struct setting archive_keys[] = {
    {"url", SETTING_TYPE(.base = &config_filled, .schema = "{'minLength':1}"),
     offsetof(struct config, archive_url), .absent = "`archive/` in the data folder",
     .help = "`s3://bucket/prefix`, or a folder that exists. Required with `redis`."},
    {"after", &config_period, offsetof(struct config, archive_after_ms), .preset = "1d",
     .help = "How long a thread rests before its history moves there."},
    {"endpoint", &config_string, offsetof(struct config, archive_endpoint), .needs = "url",
     .absent = "Amazon's", .help = "The URL of another S3 server."},
    {0},
};

static bool read_false(const struct config_node *node, void *field, struct error *error)
{
    struct config *config = field;
    config->is_archive_off = strcasecmp(node->text, "false") == 0;
    return config->is_archive_off ||
           config_node_fail(node, error, "must be false, or have keys, as in {url: s3://bucket}");
}

static bool locate(const struct config_node *node, void *field, struct error *error)
{
    struct config *config = field;
    if (!config->archive_url)
        return !config->redis_url ||
               config_node_fail(
                   node, error,
                   "needs the key \"url\", since only the private Redis has a default");
    /* ${ENDPOINT:-} lets one file serve with and without it. */
    const char *endpoint = config->archive_endpoint;
    config->archive = archive_settings_parse(config->archive_url,
                                             endpoint && endpoint[0] ? endpoint : NULL, error);
    return config->archive || config_node_blame(node, error);
}

const struct setting_type config_archive = {
    .keys = archive_keys,
    .shorthand = SETTING_TYPE(.read = read_false, .scalar = "{'enum':[false,'false']}"),
    .check = locate,
};
