#pragma once

/* What is known of the job's code objects, by address. An address is reused once its object is freed, so each
 * entry is checked against the job before it is used. */

#include "base/intern.h"
#include "observe/python/layout.h"

#define PYTHON_CODE_MAX_COUNT 8192
#define PYTHON_CODE_MAX_LINE_BYTES (8 << 20)

/* The fields of a code object that never change. It has no padding, so memcmp compares two. */
struct python_code_header {
    uint64_t type, name, file, line_table, code_units;
    int32_t first_line, first_traceable;
    int64_t version;
};

struct python_code {
    uint64_t address;
    struct python_code_header header;
    uint32_t function_id;
    LIST(struct python_line_range) lines;
    uint64_t checked_round;
    int64_t loaded_ns, compared_ns;
    bool was_replaced;
};

/* Set the first three fields and zero the rest. */
struct python_code_cache {
    const struct python_reader *reader;
    const struct python_layout *layout;
    struct intern_table *functions;
    struct intern_table addresses; /* an id, less one, is the index into codes */
    LIST(struct python_code) codes;
    size_t line_bytes;
    uint64_t code_type;
    uint64_t round;
    int64_t now_ns;
    bool has_news;        /* this round met code that was not in the cache */
    bool has_replacement; /* and other code had lain at its address */
};

/* A round covers one stack, and checks each code object once. */
void python_code_cache_start_round(struct python_code_cache *cache, int64_t now_ns);
/* NULL if no code object lies there. The result holds until the next call. */
const struct python_code *python_code_cache_find(struct python_code_cache *cache, uint64_t address,
                                                 bool is_innermost);
void python_code_cache_clear(struct python_code_cache *cache);
