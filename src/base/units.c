#include "base/units.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>

struct unit {
    const char *name;
    double per_next; /* how many make the next unit */
};

static struct units_text scale(int64_t number, const struct unit *units, size_t count) {
    double size = number < 0 ? -(double)number : (double)number;
    size_t at = 0;
    for (; at + 1 < count && size >= units[at].per_next - 0.5; at++)
        size /= units[at].per_next;
    int decimals = at == 0 ? 0 : (size < 99.95) + (size < 9.995);
    struct units_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, number < 0 ? -size : size, units[at].name);
    return result;
}

struct units_text units_duration(int64_t ns) {
    static const struct unit units[] = {{"ns", 1000}, {"µs", 1000}, {"ms", 1000},
                                        {"s", 60},    {"min", 60},  {"h", 0}};
    return scale(ns, units, COUNT_OF(units));
}

struct units_text units_bytes(int64_t bytes) {
    static const struct unit units[] = {{"B", 1024}, {"KiB", 1024}, {"MiB", 1024}, {"GiB", 1024}, {"TiB", 0}};
    return scale(bytes, units, COUNT_OF(units));
}

struct units_text units_count(int64_t count) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    struct units_text result = {{0}};
    for (int from = 0, to = 0; from < length; from++) {
        if (from > (count < 0) && (length - from) % 3 == 0)
            result.text[to++] = ',';
        result.text[to++] = digits[from];
    }
    return result;
}

struct units_text units_percent(int64_t part, int64_t whole) {
    if (whole <= 0)
        return (struct units_text){"-"};
    if (part == 0)
        return (struct units_text){"0%"};
    if (part == whole)
        return (struct units_text){"100%"};
    double percent = 100 * (double)part / (double)whole;
    if (part > 0 && percent < 0.05)
        return (struct units_text){"<0.1%"};
    if (part < whole && percent >= 99.95)
        return (struct units_text){">99.9%"};
    struct units_text result;
    snprintf(result.text, sizeof result.text, "%.1f%%", percent);
    return result;
}
