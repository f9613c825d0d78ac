#include "import/json/scan.h"
#include "import/json/text.h"

#include <math.h>
#include <stdlib.h>

/* Past any count of digits that a value can hold, so a larger exponent has the same effect. */
#define MAX_EXPONENT 1000000000

struct decimal {
    bool is_negative;
    const char *digits; /* a point may lie among them */
    int64_t count, whole_count, exponent;
};

static const char *read_exponent(const char *at, int64_t *exponent_ret) {
    bool is_negative = *at == '-';
    at += *at == '-' || *at == '+';
    if (!json_is_digit(*at))
        return NULL;
    int64_t exponent = 0;
    for (; json_is_digit(*at); at++)
        exponent = exponent < MAX_EXPONENT ? exponent * 10 + *at - '0' : exponent;
    *exponent_ret = is_negative ? -exponent : exponent;
    return at;
}

/* Inside a string, "+1", ".5", "5." and "007" are numbers too. */
static bool read_decimal(struct json_text text, struct decimal *decimal) {
    if (!text.size)
        return false;
    bool is_quoted = *text.at == '"';
    const char *at = json_skip_space(text.at + is_quoted);
    *decimal = (struct decimal){.is_negative = *at == '-'};
    at += *at == '-' || *at == '+';
    decimal->digits = at;
    while (json_is_digit(*at))
        at++;
    decimal->count = decimal->whole_count = at - decimal->digits;
    if (*at == '.')
        while (json_is_digit(*++at))
            decimal->count++;
    if (*at == 'e' || *at == 'E')
        at = read_exponent(at + 1, &decimal->exponent);
    return at && decimal->count && (is_quoted ? json_skip_space(at) + 1 : at) == text.at + text.size;
}

static unsigned digit_at(const struct decimal *decimal, int64_t index) {
    if (index < 0 || index >= decimal->count)
        return 0;
    return decimal->digits[index + (index >= decimal->whole_count)] - '0';
}

static bool round_magnitude(const struct decimal *decimal, int decimals, uint64_t *magnitude_ret) {
    int64_t kept = decimal->whole_count + decimal->exponent + decimals;
    uint64_t value = 0;
    for (int64_t i = 0; i < kept && (value || i < decimal->count); i++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digit_at(decimal, i), &value))
            return false;
    return !__builtin_add_overflow(value, digit_at(decimal, kept) >= 5, magnitude_ret);
}

bool json_text_scaled(struct json_text text, int decimals, int64_t *value_ret) {
    struct decimal decimal;
    uint64_t magnitude;
    if (!read_decimal(text, &decimal) || !round_magnitude(&decimal, decimals, &magnitude) ||
        magnitude > (uint64_t)INT64_MAX + decimal.is_negative)
        return false;
    *value_ret = (int64_t)(decimal.is_negative ? -magnitude : magnitude);
    return true;
}

bool json_text_int64(struct json_text text, int64_t *value_ret) {
    return json_text_scaled(text, 0, value_ret);
}

bool json_text_uint64(struct json_text text, uint64_t *value_ret) {
    struct decimal decimal;
    uint64_t magnitude;
    if (!read_decimal(text, &decimal) || !round_magnitude(&decimal, 0, &magnitude) ||
        (decimal.is_negative && magnitude))
        return false;
    *value_ret = magnitude;
    return true;
}

bool json_text_double(struct json_text text, double *value_ret) {
    struct decimal decimal = {0};
    double value = read_decimal(text, &decimal) ? strtod(decimal.digits, NULL) : NAN;
    if (!isfinite(value))
        return false;
    *value_ret = decimal.is_negative ? -value : value;
    return true;
}
