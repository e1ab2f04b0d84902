/* Who is asking. */
#pragma once

#include <stdbool.h>

struct sender {
    const char *user; /* text; NULL only for an operator */
    bool is_operator;
};
