/* Decodes line tables for the live tests: dump_lines MINOR. Each line of input has a first line, a size of
 * bytecode and a table in hex. Each line of output has the source line of every code unit. */

#include "base/cleanup.h"
#include "base/memory.h"
#include "observe/python/layout.h"

#include <ctype.h>

static void print_lines(enum python_line_format format, char *text) {
    int first_line = (int)strtol(text, &text, 10);
    uint32_t code_size = (uint32_t)strtoul(text, &text, 10);
    LIST(uint8_t) table = {0};
    for (text++; isxdigit((unsigned char)text[0]) && text[1]; text += 2)
        *LIST_APPEND(&table) = (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    LIST(struct python_line_range) ranges = {0};
    struct python_line_cursor cursor = python_lines_start(format, table.items, table.count, first_line);
    for (struct python_line_range range; python_lines_next(&cursor, &range);)
        *LIST_APPEND(&ranges) = range;
    for (uint32_t offset = 0; offset < code_size; offset += 2)
        printf("%d ", python_lines_find(ranges.items, ranges.count, offset));
    putchar('\n');
    free(table.items);
    free(ranges.items);
}

int main(int argc, char **argv) {
    /* The format has not changed since 3.11, and later layouts need a process. */
    int minor = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;
    struct python_layout layout;
    if (!python_layout_load(minor < 11 ? minor : 11, NULL, 0, &layout)) {
        fputs("usage: dump_lines MINOR\n", stderr);
        return 2;
    }
    AUTO_FREE char *text = NULL;
    for (size_t capacity = 0; getline(&text, &capacity, stdin) > 0;)
        print_lines(layout.line_format, text);
    return 0;
}
