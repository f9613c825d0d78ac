#pragma once

/* A table that fits the page. A column whose cells are all empty is left out. */

#include "base/memory.h"
#include "report/page.h"

enum cell_kind {
    CELL_NUMBER, /* aligned right, and never cut */
    CELL_WORD,   /* never cut */
    CELL_TEXT,   /* cut at its end */
    CELL_NAME,   /* cut in its middle */
    CELL_PATH,   /* cut at its start */
    CELL_EXTRA,  /* cut at its end, and left out where little room remains */
};

struct text_column {
    const char *title;
    enum cell_kind kind;
};

#define TABLE_MAX_COLUMNS 12

struct text_row {
    char *cells[TABLE_MAX_COLUMNS];
    char *note;
};

struct text_table {
    const struct text_column *columns;
    size_t column_count;
    LIST(struct text_row) rows;
};

#define TEXT_TABLE(column_array) \
    ((struct text_table){.columns = (column_array), .column_count = COUNT_OF(column_array)})

/* One text per column, which is copied; NULL is an empty cell. */
#define TABLE_ADD_ROW(table, ...) text_table_add_row(table, (const char *[TABLE_MAX_COLUMNS]){__VA_ARGS__})
void text_table_add_row(struct text_table *table, const char *const cells[TABLE_MAX_COLUMNS]);
/* A line below the last row, under the last column where that leaves room. NULL adds none. */
void text_table_add_note(struct text_table *table, const char *note);
/* Also frees the table. */
void text_table_print(struct text_table *table, const struct page *page);
