#pragma once

/* Decodes a code object's map from bytecode to source lines. Allocates nothing. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum python_line_format {
    PYTHON_LINES_LNOTAB,    /* up to 3.9 */
    PYTHON_LINES_RANGES,    /* 3.10 */
    PYTHON_LINES_LOCATIONS, /* from 3.11 */
};

/* The bytecode from the end of the range before, up to the byte offset `end`. */
struct python_line_range {
    uint32_t end;
    int line; /* 0 where the compiler gave the code no line */
};

struct python_line_cursor {
    enum python_line_format format;
    const uint8_t *table;
    size_t size, position;
    int64_t line;
    uint64_t end;
};

struct python_line_cursor python_lines_start(enum python_line_format format, const uint8_t *table,
                                             size_t size, int first_line);
/* Ranges come in order, and may be empty. False at the end of the table, or where it is damaged. */
bool python_lines_next(struct python_line_cursor *cursor, struct python_line_range *range);
/* The line at a byte offset, or 0 past the last range. */
int python_lines_find(const struct python_line_range *ranges, size_t count, uint32_t offset);
