#include "export/result.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "export/quote.h"

#include <string.h>
#include <sys/param.h>

/* A table's widths come from its first rows. */
#define MEASURED_ROWS 1000
#define MEASURED_BYTES (16 << 20)
#define NARROWEST_TEXT 24
#define WIDEST_PADDING 120
#define GAP "  "

static char *printable_cell(struct query_cell cell) {
    if (!cell.text)
        return must_strdup("NULL");
    AUTO_FREE char *text = must_calloc(cell.size + 1, 4);
    char *end = text;
    for (size_t i = 0; i < cell.size; i++)
        end = cell.text[i] ? mempcpy(end, &cell.text[i], 1) : stpcpy(end, "\\x00");
    return text_printable(text);
}

struct layout {
    const struct query_column *columns;
    size_t count;
    int *widths;
    bool cuts, has_cut;
};

static void print_cell(struct layout *layout, size_t column, const char *text, FILE *out) {
    bool is_last = column + 1 == layout->count, is_number = layout->columns[column].is_number;
    int width = layout->widths[column];
    /* Later rows may be longer than those that were measured. */
    int limit = MAX(width, NARROWEST_TEXT);
    AUTO_FREE char *cut =
        layout->cuts && !is_number && text_width(text) > limit ? text_fit(text, limit, TEXT_CUT_END) : NULL;
    layout->has_cut |= cut != NULL;
    text = cut ? cut : text;
    int padding = MAX(width - text_width(text), 0);
    fprintf(out, "%*s%s%*s%s", is_number ? padding : 0, "", text, is_number || is_last ? 0 : padding, "",
            is_last ? "\n" : GAP);
}

static int table_width(const struct layout *layout, int text_limit) {
    int width = (int)(strlen(GAP) * (layout->count - 1));
    for (size_t i = 0; i < layout->count; i++)
        width += layout->columns[i].is_number ? layout->widths[i] : MIN(layout->widths[i], text_limit);
    return width;
}

/* The widest texts give way first. A number is never cut. */
static void narrow(struct layout *layout, int terminal_width) {
    int limit = terminal_width ? MAX(terminal_width, NARROWEST_TEXT) : WIDEST_PADDING;
    while (terminal_width && limit > NARROWEST_TEXT && table_width(layout, limit) > terminal_width)
        limit--;
    for (size_t i = 0; i < layout->count; i++)
        if (!layout->columns[i].is_number)
            layout->widths[i] = MIN(layout->widths[i], limit);
}

void result_print_table(struct query *query, FILE *out, int width) {
    struct layout layout = {.cuts = width > 0};
    size_t count = layout.count = query_columns(query, &layout.columns), bytes = 0;
    if (!count)
        return;
    LIST(char *) first = {0};
    for (size_t i = 0; i < count; i++)
        *LIST_APPEND(&first) = text_printable(layout.columns[i].name);
    const struct query_cell *row = query_next(query);
    for (; row && first.count <= MEASURED_ROWS * count && bytes < MEASURED_BYTES; row = query_next(query))
        for (size_t i = 0; i < count; bytes += row[i++].size)
            *LIST_APPEND(&first) = printable_cell(row[i]);
    AUTO_FREE int *widths = layout.widths = must_calloc(count, sizeof *widths);
    for (size_t i = 0; i < first.count; i++)
        widths[i % count] = MAX(widths[i % count], text_width(first.items[i]));
    narrow(&layout, width);
    for (size_t i = 0; i < first.count; free(first.items[i++]))
        if (!query_failed(query))
            print_cell(&layout, i % count, first.items[i], out);
    free(first.items);
    for (; row && !ferror(out); row = query_next(query))
        for (size_t i = 0; i < count; i++) {
            AUTO_FREE char *text = printable_cell(row[i]);
            print_cell(&layout, i, text, out);
        }
    if (width && first.count == count && !query_failed(query))
        fputs("(no rows)\n", out);
    if (layout.has_cut)
        fputs("Text is cut at … to fit. A pipe or --format csv gives all of it.\n", out);
}

static void print_csv_text(FILE *out, struct query_cell cell, bool is_terminal) {
    AUTO_FREE char *safe = is_terminal ? printable_cell(cell) : NULL;
    quote_csv(out, safe ? safe : cell.text, safe ? strlen(safe) : cell.size);
}

void result_print_csv(struct query *query, FILE *out, int width) {
    const struct query_column *columns;
    size_t count = query_columns(query, &columns);
    const struct query_cell *row = query_next(query);
    for (size_t i = 0; i < count && !query_failed(query); i++) {
        print_csv_text(out, (struct query_cell){columns[i].name, strlen(columns[i].name)}, width);
        putc_unlocked(i + 1 < count ? ',' : '\n', out);
    }
    for (; row && !ferror(out); row = query_next(query))
        for (size_t i = 0; i < count; i++) {
            if (row[i].text && columns[i].is_number)
                fwrite_unlocked(row[i].text, 1, row[i].size, out);
            else if (row[i].text)
                print_csv_text(out, row[i], width);
            else if (count == 1) /* readers skip an empty line */
                fputs_unlocked("\"\"", out);
            putc_unlocked(i + 1 < count ? ',' : '\n', out);
        }
}

void result_print_json(struct query *query, FILE *out, __attribute__((unused)) int width) {
    const struct query_column *columns;
    size_t count = query_columns(query, &columns), rows = 0;
    for (const struct query_cell *row; !ferror(out) && (row = query_next(query)); rows++) {
        fputs_unlocked(rows ? ",\n{" : "[\n{", out);
        for (size_t i = 0; i < count; i++) {
            quote_json(out, columns[i].name);
            fputs_unlocked(": ", out);
            /* DuckDB writes a decimal that has no whole digits as .5 */
            size_t sign = row[i].size && row[i].text[0] == '-';
            if (!row[i].text)
                fputs_unlocked("null", out);
            else if (row[i].text[sign] == '.')
                fprintf(out, "%s0%.*s", sign ? "-" : "", (int)(row[i].size - sign), row[i].text + sign);
            else
                quote_json_value(out, row[i].text, row[i].size);
            fputs_unlocked(i + 1 < count ? ", " : "}", out);
        }
    }
    /* Rows that a failure cut short must not pass as a whole array. */
    if (!query_failed(query))
        fputs(rows ? "\n]\n" : "[]\n", out);
}
