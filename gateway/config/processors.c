#include "gateway/config/processors.h"

#include <stdlib.h>
#include <string.h>

#include "base/http_url.h"
#include "base/memory.h"
#include "core/stream/stream_path.h"
#include "gateway/config/values.h"

static bool read_url(const struct config_node *node, void *field, struct error *error)
{
    return config_read_text(node, field, error) &&
           (http_url_check(node->text, error) ||
            config_node_fail(node, error, "must be an http or https URL"));
}

/* Without a slash after it, a host would be the prefix of other hosts. */
static bool read_prefix(const struct config_node *node, void *prefixes, struct error *error)
{
    const char *url;
    if (!read_url(node, &url, error))
        return false;
    const char *host = url + strcspn(url, ":");
    list_append(prefixes,
                memory_format("%s%s", url, strchr(host + strspn(host, ":/"), '/') ? "" : "/"));
    return true;
}

static bool read_prefixes(const struct config_node *node, void *prefixes, struct error *error)
{
    return setting_each(node, CONFIG_SEQUENCE, read_prefix, prefixes, error);
}

#define SETTING(field) offsetof(struct processor_settings, field)

bool config_read_streams(const struct config_node *node, void *field, struct error *error)
{
    static const struct setting keys[] = {
        {"secret", config_read_secret, SETTING(secret), true},
        {"urlPrefixes", read_prefixes, SETTING(url_prefixes), false},
        {"timeout", config_read_period, SETTING(timeout_ms), false},
        {0},
    };
    struct processor_settings *settings = field;
    settings->timeout_ms = PROCESSOR_TIMEOUT_MS_DEFAULT;
    return setting_read(node, keys, settings, error);
}

struct draft {
    const char *url;
    char *path;
    bool includes_children;
};

static bool read_path(const struct config_node *node, void *field, struct error *error)
{
    const char *text;
    char **path = field;
    return config_read_text(node, &text, error) &&
           ((*path = stream_path_parse(text, error)) ||
            config_node_fail(node, error, "%s", error->message));
}

static bool read_processor(const struct config_node *node, void *declared, struct error *error)
{
    static const struct setting keys[] = {
        {"url", read_url, offsetof(struct draft, url), true},
        {"path", read_path, offsetof(struct draft, path), true},
        {"includeChildren", config_read_boolean, offsetof(struct draft, includes_children), false},
        {0},
    };
    struct draft draft = {0};
    char *slug = NULL;
    bool valid = config_read_name(node, &slug, error) && setting_read(node, keys, &draft, error);
    cJSON *definition = cJSON_CreateObject();
    json_set_string(definition, "slug", slug);
    json_set_string(definition, "url", draft.url);
    json_set_string(definition, "path", draft.path);
    json_set_boolean(definition, "includeChildren", draft.includes_children);
    json_append(declared, definition);
    free(draft.path);
    free(slug);
    return valid;
}

bool config_read_processors(const struct config_node *node, void *field, struct error *error)
{
    struct processor_settings *settings = field;
    if (node->children.count && !settings->secret)
        return config_node_fail(node, error, "needs streams.secret, which signs their requests");
    settings->declared = cJSON_CreateArray();
    return setting_each(node, CONFIG_MAPPING, read_processor, settings->declared, error);
}

void config_free_processors(struct processor_settings *settings)
{
    free(settings->secret);
    list_free_all(&settings->url_prefixes);
    json_free(settings->declared);
}
