#include "report/text_table.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <sys/param.h>

#define GUTTER 2
#define MIN_CUT_WIDTH 6
#define MIN_EXTRA_WIDTH 16
#define MIN_NOTE_WIDTH 56

void text_table_add_row(struct text_table *table, const char *const cells[TABLE_MAX_COLUMNS]) {
    struct text_row *row = LIST_APPEND(&table->rows);
    for (size_t i = 0; i < table->column_count; i++)
        row->cells[i] = text_printable(cells[i]);
}

void text_table_add_note(struct text_table *table, const char *note) {
    if (note)
        *LIST_APPEND(&table->rows) = (struct text_row){.note = must_strdup(note)};
}

/* A width of 0 leaves the column out. */
struct layout {
    int widths[TABLE_MAX_COLUMNS];
    int total;
};

static struct layout measure(const struct text_table *table, int page_width) {
    struct layout layout = {.total = PAGE_INDENT - GUTTER};
    for (size_t i = 0; i < table->column_count; i++) {
        int width = 0;
        LIST_EACH (row, &table->rows)
            width = row->note ? width : MAX(width, text_width(row->cells[i]));
        if (!width)
            continue;
        width = MAX(width, text_width(table->columns[i].title));
        int room = page_width - layout.total - GUTTER;
        if (table->columns[i].kind == CELL_EXTRA && width > room) {
            if (room < MIN_EXTRA_WIDTH)
                continue;
            width = room;
        }
        layout.widths[i] = table->columns[i].kind <= CELL_WORD ? width : MIN(width, page_width);
        layout.total += layout.widths[i] + GUTTER;
    }
    return layout;
}

/* Takes from the widest column that may be cut. Numbers are left out, from the right, and never cut. */
static void shrink(const struct text_table *table, struct layout *layout, int page_width) {
    while (layout->total > page_width) {
        int *widest = NULL, *last = NULL;
        for (size_t i = 0; i < table->column_count; i++) {
            int *width = &layout->widths[i];
            if (table->columns[i].kind <= CELL_WORD)
                last = *width ? width : last;
            else if (*width > MIN_CUT_WIDTH && (!widest || *width > *widest))
                widest = width;
        }
        if (widest) {
            --*widest;
            layout->total--;
        } else if (last) {
            layout->total -= *last + GUTTER;
            *last = 0;
        } else {
            return;
        }
    }
}

static void print_cells(const struct text_table *table, const struct layout *layout, const struct page *page,
                        const struct text_row *row) {
    static const enum text_cut cuts[CELL_EXTRA + 1] = {
        [CELL_NAME] = TEXT_CUT_MIDDLE, [CELL_PATH] = TEXT_CUT_START};
    int spaces = PAGE_INDENT;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct text_column *column = &table->columns[i];
        if (!layout->widths[i])
            continue;
        AUTO_FREE char *text =
            text_fit(row ? row->cells[i] : column->title, layout->widths[i], cuts[column->kind]);
        int padding = layout->widths[i] - text_width(text);
        spaces += column->kind == CELL_NUMBER ? padding : 0;
        if (*text) {
            fprintf(page->out, "%*s", spaces, "");
            page_put(page, row ? PAGE_PLAIN : PAGE_FAINT, text);
            spaces = 0;
        }
        spaces += GUTTER + (column->kind == CELL_NUMBER ? 0 : padding);
    }
    fputc('\n', page->out);
}

void text_table_print(struct text_table *table, const struct page *page) {
    struct layout layout = measure(table, page->width);
    shrink(table, &layout, page->width);
    int last_width = layout.widths[table->column_count - 1], last_column = layout.total - last_width;
    bool under_last = last_width && page->width - last_column >= MIN_NOTE_WIDTH;
    int note_indent = under_last ? last_column + GUTTER : 3 * PAGE_INDENT;
    if (table->rows.count)
        print_cells(table, &layout, page, NULL);
    LIST_EACH (row, &table->rows) {
        if (row->note)
            page_paragraph(page, note_indent, PAGE_FAINT, "%s", row->note);
        else
            print_cells(table, &layout, page, row);
        for (size_t i = 0; i < table->column_count; i++)
            free(row->cells[i]);
        free(row->note);
    }
    free(table->rows.items);
}
