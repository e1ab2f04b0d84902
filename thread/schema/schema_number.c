#include "schema/schema_number.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* sign * digits * 10^exponent. The digits neither start nor end with 0, so zero has none. */
struct decimal {
    int sign;
    struct buffer digits;
    int64_t exponent;
};

static struct decimal decimal_of(const cJSON *number)
{
    const double exponent_max = 1e15; /* far from overflow, whatever is added to it */
    char *text = json_print(number);
    struct decimal decimal = {.sign = *text == '-' ? -1 : 1};
    const char *cursor = text + (*text == '-');
    for (bool in_fraction = false; isdigit((unsigned char)*cursor) || *cursor == '.'; cursor++) {
        decimal.exponent -= in_fraction;
        if (*cursor == '.')
            in_fraction = true;
        else if (*cursor != '0' || decimal.digits.length)
            buffer_append_byte(&decimal.digits, *cursor);
    }
    if (*cursor)
        decimal.exponent +=
            (int64_t)fmax(-exponent_max, fmin(exponent_max, strtod(cursor + 1, NULL)));
    free(text);

    if (!decimal.digits.length)
        return (struct decimal){.digits = decimal.digits};
    for (; decimal.digits.data[decimal.digits.length - 1] == '0'; decimal.exponent++)
        buffer_truncate(&decimal.digits, decimal.digits.length - 1);
    return decimal;
}

static int compare_decimals(const struct decimal *left, const struct decimal *right)
{
    if (left->sign != right->sign)
        return left->sign - right->sign;
    int64_t left_magnitude = left->exponent + (int64_t)left->digits.length;
    int64_t right_magnitude = right->exponent + (int64_t)right->digits.length;
    if (left_magnitude != right_magnitude)
        return left_magnitude < right_magnitude ? -left->sign : left->sign;
    int order = strcmp(buffer_string(&left->digits), buffer_string(&right->digits));
    return left->sign * order;
}

int schema_number_compare(const cJSON *left, const cJSON *right)
{
    /* Rounding keeps the order, so only a tie needs the digits. */
    if (left->valuedouble != right->valuedouble)
        return left->valuedouble < right->valuedouble ? -1 : 1;
    struct decimal left_decimal = decimal_of(left), right_decimal = decimal_of(right);
    int order = compare_decimals(&left_decimal, &right_decimal);
    buffer_free(&left_decimal.digits);
    buffer_free(&right_decimal.digits);
    return order;
}

bool schema_number_is_integer(const cJSON *number)
{
    if (!number->valuestring)
        return number->valuedouble == floor(number->valuedouble);
    struct decimal decimal = decimal_of(number);
    buffer_free(&decimal.digits);
    return decimal.exponent >= 0;
}

bool schema_number_is_divisor(const cJSON *number)
{
    struct decimal decimal = decimal_of(number);
    bool usable = decimal.sign > 0 && decimal.digits.length <= SCHEMA_NUMBER_DIVISOR_DIGITS_MAX;
    buffer_free(&decimal.digits);
    return usable;
}

bool schema_number_is_multiple(const cJSON *number, const cJSON *divisor)
{
    struct decimal dividend = decimal_of(number), unit = decimal_of(divisor);
    uint64_t modulus = strtoull(buffer_string(&unit.digits), NULL, 10), remainder = 0;
    assert(modulus > 0);
    for (const char *digit = buffer_string(&dividend.digits); *digit; digit++)
        remainder = (remainder * 10 + (uint64_t)(*digit - '0')) % modulus;

    /* Each zero cancels one factor 2 and one factor 5, and the modulus has under 64 of either. */
    int64_t zeros = dividend.exponent - unit.exponent;
    for (int count = 0; count < zeros && count < 64; count++)
        remainder = remainder * 10 % modulus;
    buffer_free(&dividend.digits);
    buffer_free(&unit.digits);
    return dividend.sign == 0 || (zeros >= 0 && remainder == 0);
}

void schema_number_write(struct buffer *output, const cJSON *number)
{
    struct decimal decimal = decimal_of(number);
    buffer_format(output, "%s0%se%" PRId64, decimal.sign < 0 ? "-" : "",
                  buffer_string(&decimal.digits), decimal.exponent);
    buffer_free(&decimal.digits);
}
