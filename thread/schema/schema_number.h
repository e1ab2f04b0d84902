/* Arithmetic on JSON numbers as they were written. In doubles, 19.99 is no multiple of 0.01 and
 * neighbouring 64-bit ids are equal. Every argument must be a number. */
#pragma once

#include "base/json/json.h"

enum {
    SCHEMA_NUMBER_DIVISOR_DIGITS_MAX = 18
};

/* Negative, zero or positive, like strcmp(). */
int schema_number_compare(const cJSON *left, const cJSON *right);

bool schema_number_is_integer(const cJSON *number);

/* True if it is positive and has few enough significant digits for the next function. */
bool schema_number_is_divisor(const cJSON *number);
bool schema_number_is_multiple(const cJSON *number, const cJSON *divisor);

/* Appends the one spelling that all equal numbers share. */
void schema_number_write(struct buffer *output, const cJSON *number);
