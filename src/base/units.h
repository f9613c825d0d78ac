#pragma once

/* Numbers for people to read. The result is a value, so `units_bytes(n).text` can be an argument of
 * printf; it holds until the end of that statement. */

#include <stdint.h>

struct units_text {
    char text[32];
};

/* Three digits: "850 ns", "12.3 µs", "5.00 s", "2.50 min". */
struct units_text units_duration(int64_t ns);
/* Three digits: "512 B", "1.50 KiB", "79.6 GiB". */
struct units_text units_bytes(int64_t bytes);
/* Exact: "1,234,567". */
struct units_text units_count(int64_t count);
/* "12.5%". Only none is "0%" and only all is "100%"; a share of nothing is "-". */
struct units_text units_percent(int64_t part, int64_t whole);
