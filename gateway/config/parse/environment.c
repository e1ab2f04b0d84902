#include "gateway/config/parse/environment.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "gateway/config/parse/document.h"

enum {
    DEFAULTS_DEPTH_MAX = 8
};

struct expansion {
    const struct config_node *node;
    struct buffer output;
    size_t earlier_bytes; /* of the nodes that are done */
    struct error *error;
};

static bool expand_text(struct expansion *expansion, const char *text, const char *end, int depth);

/* Returns the } that matches a { just before `text`, or NULL. */
static const char *find_closer(const char *text, const char *end)
{
    for (size_t open = 1; text < end; text++) {
        open += *text == '{';
        if (*text == '}' && --open == 0)
            return text;
    }
    return NULL;
}

static bool append_value(struct expansion *expansion, const char *name, const char *value)
{
    if (!value)
        return config_node_fail(expansion->node, expansion->error,
                                "the environment variable %s is not set", name);
    size_t length = strlen(value), expected = expansion->output.length + length;
    text_from_bytes(&expansion->output, value, length);
    if (expansion->output.length != expected)
        return config_node_fail(expansion->node, expansion->error,
                                "the environment variable %s is not UTF-8", name);
    return expansion->earlier_bytes + expected <= CONFIG_TEXT_BYTES_MAX ||
           config_node_fail(expansion->node, expansion->error,
                            "the configuration is too large once %s is replaced", name);
}

/* `start` follows the ${, and `closer` is its }, or NULL. */
static bool expand_reference(struct expansion *expansion, const char *start, const char *closer,
                             int depth)
{
    const char *rest = start;
    while (isalnum((unsigned char)*rest) || *rest == '_')
        rest++;
    bool has_default = strncmp(rest, ":-", 2) == 0;
    if (!closer || rest == start || (rest != closer && !has_default))
        return config_node_fail(expansion->node, expansion->error,
                                "expected ${NAME} or ${NAME:-default}; write $${ for a literal ${");

    char *name = memory_format("%.*s", (int)(rest - start), start);
    const char *value = getenv(name);
    bool valid = has_default && (!value || !value[0])
                     ? expand_text(expansion, rest + 2, closer, depth + 1)
                     : append_value(expansion, name, value);
    free(name);
    return valid;
}

static bool expand_text(struct expansion *expansion, const char *text, const char *end, int depth)
{
    if (depth > DEFAULTS_DEPTH_MAX)
        return config_node_fail(expansion->node, expansion->error,
                                "defaults are nested too deeply");
    while (text < end) {
        if (strncmp(text, "$${", 3) == 0) {
            buffer_append_string(&expansion->output, "${");
            text += 3;
        } else if (strncmp(text, "${", 2) == 0) {
            const char *closer = find_closer(text + 2, end);
            if (!expand_reference(expansion, text + 2, closer, depth))
                return false;
            text = closer + 1;
        } else {
            buffer_append_byte(&expansion->output, *text++);
        }
    }
    return true;
}

static bool expand_node(struct expansion *expansion, struct config_node *node)
{
    if (node->kind == CONFIG_SCALAR) {
        expansion->node = node;
        if (!expand_text(expansion, node->text, node->text + strlen(node->text), 0))
            return false;
        expansion->earlier_bytes += expansion->output.length;
        free(node->text);
        node->text = buffer_take(&expansion->output);
    }
    LIST_EACH (struct config_node, child, &node->children)
        if (!expand_node(expansion, child))
            return false;
    return true;
}

bool config_environment_expand(struct config_node *root, struct error *error)
{
    struct expansion expansion = {.error = error};
    bool valid = expand_node(&expansion, root);
    buffer_free(&expansion.output);
    return valid;
}
