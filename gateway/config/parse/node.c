#include "gateway/config/parse/node.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"

enum {
    KEY_SHOWN_BYTES_MAX = 64
};

struct config_node *config_node_create(enum config_node_kind kind, const char *file, size_t line)
{
    struct config_node *node = memory_allocate(sizeof *node);
    node->kind = kind;
    node->file = file;
    node->line = line;
    return node;
}

void config_node_append(struct config_node *parent, struct config_node *child)
{
    child->parent = parent;
    list_append(&parent->children, child);
}

void config_node_free(struct config_node *node)
{
    if (!node)
        return;
    LIST_EACH (struct config_node, child, &node->children)
        config_node_free(child);
    list_free(&node->children);
    free(node->key);
    free(node->text);
    free(node);
}

struct config_node *config_node_member(const struct config_node *node, const char *key)
{
    LIST_EACH (struct config_node, child, &node->children)
        if (text_equal(child->key, key))
            return child;
    return NULL;
}

void config_node_remove(struct config_node *node, const char *key)
{
    struct config_node *member = config_node_member(node, key);
    list_remove(&node->children, member);
    config_node_free(member);
}

/* Returns NULL unless `text` is a decimal number. 007 is not one, so ids keep their zeros. */
static cJSON *number_to_json(const char *text)
{
    size_t length = strlen(text);
    if (strspn(text, "0123456789+-.eE") != length)
        return NULL;
    struct error ignored;
    cJSON *exact = json_parse(text, length, &ignored);
    if (exact || !strchr(text, '.'))
        return exact;
    char *end;
    double number = strtod(text, &end); /* YAML also has .5 and 1. */
    return !*end && isfinite(number) ? cJSON_CreateNumber(number) : NULL;
}

static cJSON *scalar_to_json(const struct config_node *node)
{
    if (!node->plain)
        return cJSON_CreateString(node->text);
    bool is_true = strcasecmp(node->text, "true") == 0;
    if (is_true || strcasecmp(node->text, "false") == 0)
        return cJSON_CreateBool(is_true);
    cJSON *number = number_to_json(node->text);
    return number ? number : cJSON_CreateString(node->text);
}

cJSON *config_node_to_json(const struct config_node *node)
{
    if (node->kind == CONFIG_NULL)
        return cJSON_CreateNull();
    if (node->kind == CONFIG_SCALAR)
        return scalar_to_json(node);
    cJSON *json = node->kind == CONFIG_MAPPING ? cJSON_CreateObject() : cJSON_CreateArray();
    LIST_EACH (const struct config_node, child, &node->children) {
        if (child->key)
            json_set(json, child->key, config_node_to_json(child));
        else
            json_append(json, config_node_to_json(child));
    }
    return json;
}

/* A slip such as {key:secret} makes the value part of the key, so a key is shown only that far. */
static void append_key(struct buffer *path, const char *key)
{
    size_t length = strcspn(key, ":= \t\r\n");
    length = text_fit(key, length < KEY_SHOWN_BYTES_MAX ? length : KEY_SHOWN_BYTES_MAX);
    buffer_format(path, "%.*s%s", (int)length, key, key[length] ? "..." : "");
}

static void append_path(struct buffer *path, const struct config_node *node)
{
    if (!node->parent)
        return;
    append_path(path, node->parent);
    if (!node->key) {
        buffer_format(path, "[%zu]", list_index(&node->parent->children, node));
        return;
    }
    if (path->length)
        buffer_append_byte(path, '.');
    append_key(path, node->key);
}

/* `joint` goes between the node's path and the error's message. */
static bool add_place(const struct config_node *node, const char *joint, struct error *error)
{
    struct buffer path = {0};
    append_path(&path, node);
    error_set(error, "invalid_configuration", "%s%s%s", buffer_string(&path),
              path.length ? joint : "", error->message);
    buffer_free(&path);
    return node->file ? error_prefix(error, "%s:%zu: ", node->file, node->line)
                      : error_prefix(error, "--");
}

bool config_node_fail(const struct config_node *node, struct error *error, const char *format, ...)
{
    char problem[2 * sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    error_set(error, "invalid_configuration", "%s", problem);
    return add_place(node, ": ", error);
}

bool config_node_blame(const struct config_node *node, struct error *error)
{
    LIST_EACH (const struct config_node, child, &node->children) {
        size_t length = child->key ? strlen(child->key) : 0;
        if (!length || strncmp(error->message, child->key, length) != 0)
            continue;
        const char *rest = error->message + length;
        if (strncmp(rest, ": ", 2) == 0)
            return config_node_fail(child, error, "%s", rest + 2);
        if (rest[0] == '.') {
            error_set(error, error->code, "%s", rest + 1);
            return config_node_blame(child, error);
        }
    }
    return add_place(node, ".", error);
}
