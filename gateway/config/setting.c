#include "gateway/config/setting.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

enum {
    COMPARED_BYTES_MAX = 64
};

static size_t smaller(size_t left, size_t right)
{
    return left < right ? left : right;
}

/* Levenshtein's distance, without regard to case. */
static size_t edit_distance(const char *left, const char *right)
{
    size_t left_length = strnlen(left, COMPARED_BYTES_MAX);
    size_t right_length = strnlen(right, COMPARED_BYTES_MAX);
    size_t costs[COMPARED_BYTES_MAX + 1];
    for (size_t column = 0; column <= COMPARED_BYTES_MAX; column++)
        costs[column] = column;
    for (size_t row = 0; row < left_length; row++) {
        size_t diagonal = costs[0]++;
        for (size_t column = 0; column < right_length; column++) {
            bool differ =
                tolower((unsigned char)left[row]) != tolower((unsigned char)right[column]);
            size_t replaced = diagonal + differ;
            diagonal = costs[column + 1];
            costs[column + 1] = smaller(replaced, smaller(costs[column], diagonal) + 1);
        }
    }
    return costs[right_length];
}

/* A known key with a word in front, as in apiKey or baseUrl, is as near as a typo. */
static size_t key_distance(const char *typed, const char *known)
{
    size_t typed_length = strlen(typed), known_length = strlen(known);
    bool ends_alike =
        typed_length > known_length && strcasecmp(typed + typed_length - known_length, known) == 0;
    return ends_alike ? 1 : edit_distance(typed, known);
}

static bool is_known(const struct list *known, const char *key)
{
    LIST_EACH (const struct setting, setting, known)
        if (text_equal(setting->key, key))
            return true;
    return false;
}

static bool check_key(const struct config_node *member, const struct list *known,
                      struct error *error)
{
    if (is_known(known, member->key))
        return true;

    const char *nearest = "";
    size_t least = SIZE_MAX;
    struct buffer keys = {0};
    LIST_EACH (const struct setting, setting, known) {
        size_t distance = key_distance(member->key, setting->key);
        if (distance < least) {
            least = distance;
            nearest = setting->key;
        }
        buffer_format(&keys, "%s%s", keys.length ? ", " : "", setting->key);
    }
    config_node_fail(member, error, "unknown key; the nearest is \"%s\" (known here: %s)", nearest,
                     buffer_string(&keys));
    buffer_free(&keys);
    return false;
}

static void add_known(struct list *known, const struct setting *settings)
{
    for (const struct setting *setting = settings; setting->key; setting++)
        if (!is_known(known, setting->key))
            list_append(known, (void *)setting);
}

static bool check_kind(const struct config_node *node, enum config_node_kind kind,
                       struct error *error)
{
    return node->kind == kind || node->kind == CONFIG_NULL ||
           config_node_fail(node, error, "must be %s",
                            kind == CONFIG_MAPPING ? "a mapping of keys to values" : "a list");
}

static bool check_keys(const struct config_node *node, const struct setting *shared,
                       const struct setting_kind *kinds, size_t kind_count, struct error *error)
{
    struct list known = {0};
    add_known(&known, shared);
    for (size_t index = 0; index < kind_count; index++)
        add_known(&known, kinds[index].settings);
    bool valid = check_kind(node, CONFIG_MAPPING, error);
    LIST_EACH (const struct config_node, member, &node->children)
        valid = valid && check_key(member, &known, error);
    list_free(&known);
    return valid;
}

bool setting_apply(const struct config_node *node, const struct setting *settings, void *target,
                   struct error *error)
{
    for (const struct setting *setting = settings; setting->key; setting++) {
        const struct config_node *member = config_node_member(node, setting->key);
        if (!member && setting->required)
            return config_node_fail(node, error, "needs the key \"%s\"", setting->key);
        if (member && !setting->read(member, (char *)target + setting->offset, error))
            return false;
    }
    return true;
}

bool setting_read(const struct config_node *node, const struct setting *settings, void *target,
                  struct error *error)
{
    return check_keys(node, settings, NULL, 0, error) &&
           setting_apply(node, settings, target, error);
}

bool setting_read_kind(const struct config_node *node, const struct setting *shared,
                       const struct setting_kind *kind, void *target, struct error *error)
{
    return check_keys(node, shared, kind, 1, error) && setting_apply(node, shared, target, error) &&
           kind->create(node, target, error);
}

bool setting_fail_kind(const struct config_node *node, const struct config_node *selector,
                       const struct setting *shared, const struct setting_kind *kinds,
                       const char *problem, struct error *error)
{
    struct buffer names = {0};
    size_t count = 0;
    for (; kinds[count].name; count++)
        buffer_format(&names, "%s%s", count ? ", " : "", kinds[count].name);
    if (check_keys(node, shared, kinds, count, error))
        config_node_fail(selector ? selector : node, error, "%s %s", problem,
                         buffer_string(&names));
    buffer_free(&names);
    return false;
}

bool setting_each(const struct config_node *node, enum config_node_kind kind, setting_reader *read,
                  void *target, struct error *error)
{
    if (!check_kind(node, kind, error))
        return false;
    LIST_EACH (const struct config_node, child, &node->children)
        if (!read(child, target, error))
            return false;
    return true;
}
