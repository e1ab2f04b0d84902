#include "gateway/config/parse/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"

static const struct unit {
    enum quantity_kind kind;
    const char *name;
    int64_t factor;
} units[] = {
    {QUANTITY_DURATION, "d", DAYS(1)},
    {QUANTITY_DURATION, "h", SECONDS(3600)},
    {QUANTITY_DURATION, "m", SECONDS(60)},
    {QUANTITY_DURATION, "s", SECONDS(1)},
    {QUANTITY_DURATION, "ms", 1},
    {QUANTITY_SIZE, "GiB", GIBIBYTES(1)},
    {QUANTITY_SIZE, "MiB", MEBIBYTES(1)},
    {QUANTITY_SIZE, "KiB", KIBIBYTES(1)},
    {QUANTITY_SIZE, "", 1},
    {QUANTITY_NUMBER, "", 1},
};

/* Returns -1 for another form, and INT64_MAX for what is too large to hold. */
static int64_t parse(enum quantity_kind kind, const char *text)
{
    char *name;
    int64_t amount = strtoll(text, &name, 10);
    if (kind == QUANTITY_NUMBER ? name == text : !isdigit((unsigned char)text[0]))
        return -1;
    for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++)
        if (unit->kind == kind && text_equal(name, unit->name))
            return amount > INT64_MAX / unit->factor ? INT64_MAX : amount * unit->factor;
    return text_equal(text, "0") ? 0 : -1;
}

bool quantity_read(const struct config_node *node, const struct quantity_range *range,
                   int64_t *value, struct error *error)
{
    int64_t given = parse(range->kind, node->kind == CONFIG_SCALAR ? node->text : "");
    if (given >= range->least && given <= range->most) {
        *value = given;
        return true;
    }
    struct quantity_text least = quantity_format(range->kind, range->least);
    struct quantity_text most = quantity_format(range->kind, range->most);
    if (range->kind == QUANTITY_NUMBER)
        return config_node_fail(node, error, "must be a whole number from %s to %s", least.text,
                                most.text);
    if (range->kind == QUANTITY_SIZE)
        return config_node_fail(
            node, error, "must be a size from %s to %s, as in 512KiB, 16MiB or a number of bytes",
            least.text, most.text);
    if (given < 0)
        return config_node_fail(
            node, error, "must be a whole number and a unit, as in 250ms, 5s, 10m, 2h or 30d");
    if (given > range->most)
        return config_node_fail(node, error, "must be at most %s", most.text);
    return range->least == 1 ? config_node_fail(node, error, "must be longer than 0")
                             : config_node_fail(node, error, "must be at least %s", least.text);
}

struct quantity_text quantity_format(enum quantity_kind kind, int64_t value)
{
    const struct unit *unit = units;
    while (unit->kind != kind || value % unit->factor)
        unit++;
    struct quantity_text result;
    snprintf(result.text, sizeof result.text, "%" PRId64 "%s", value / unit->factor,
             value ? unit->name : "");
    return result;
}
