#include "import/xla_details.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const char *xla_detail(const char *details, const char *key) {
    for (const char *at = details; (at = strstr(at, key)); at++)
        if (at == details || isspace((unsigned char)at[-1]))
            return at + strlen(key);
    return "";
}

static void read_numbers(const char *text, uint32_t *numbers, size_t count) {
    for (size_t i = 0; i < count && isdigit((unsigned char)*text); i++) {
        char *end;
        unsigned long long number = strtoull(text, &end, 10);
        numbers[i] = number <= UINT32_MAX ? number : 0;
        text = end + (*end == ',');
    }
}

/* The keys differ by vendor and version. */
static const char *either(const char *details, const char *key, const char *other_key) {
    const char *value = xla_detail(details, key);
    return *value ? value : xla_detail(details, other_key);
}

uint64_t xla_detail_bytes(const char *details) {
    const char *size = either(details, "size:", "num_bytes:");
    return isdigit((unsigned char)*size) ? strtoll(size, NULL, 10) : 0;
}

void xla_read_details(const char *details, struct gpu_event_row *row) {
    read_numbers(xla_detail(details, "regs:"), &row->registers, 1);
    read_numbers(either(details, "static_shared:", "group_mem:"), &row->static_shared_bytes, 1);
    read_numbers(xla_detail(details, "dynamic_shared:"), &row->dynamic_shared_bytes, 1);
    read_numbers(xla_detail(details, "grid:"), row->grid, COUNT_OF(row->grid));
    read_numbers(xla_detail(details, "block:"), row->block, COUNT_OF(row->block));
    row->bytes = xla_detail_bytes(details) ?: row->bytes;
}
