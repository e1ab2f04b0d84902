/* Whole numbers, durations and sizes, as the configuration spells them. */
#pragma once

#include <stdint.h>

#include "gateway/config/parse/node.h"

#define SECONDS(count) ((int64_t)(count)*1000)
#define DAYS(count) (SECONDS(count) * 24 * 60 * 60)
#define KIBIBYTES(count) ((int64_t)(count)*1024)
#define MEBIBYTES(count) (KIBIBYTES(count) * 1024)
#define GIBIBYTES(count) (MEBIBYTES(count) * 1024)

enum quantity_kind {
    QUANTITY_NUMBER,
    QUANTITY_DURATION, /* in milliseconds */
    QUANTITY_SIZE,     /* in bytes */
};

struct quantity_range {
    enum quantity_kind kind;
    int64_t least;
    int64_t most;
};

struct quantity_text {
    char text[32];
};

/* Fails through config_node_fail(), with a message that gives the form or the range. */
bool quantity_read(const struct config_node *node, const struct quantity_range *range,
                   int64_t *value, struct error *error);

/* In the largest unit that leaves a whole number. */
struct quantity_text quantity_format(enum quantity_kind kind, int64_t value);
