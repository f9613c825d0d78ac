/* NVTX's ranges and marks. The table of annotations has the pushed ones too, with their GPU time. */

#include "base/text.h"
#include "report/kernel_name.h"
#include "report/layers.h"
#include "report/text_table.h"
#include "report/wording.h"
#include "store/nvtx/rows.h"
#include "store/rows.h"

#include <string.h>

#define TEXT_ROWS_OF_A_KIND 5
#define JSON_ROWS_OF_A_KIND 100

static const char *describe_kind(uint32_t kind) {
    return kind == SPAN_ANNOTATION ? "push" : kind == SPAN_ASYNC ? "start" : "mark";
}

/* Rows come by kind, and within it the largest first. */
static bool is_among_first(const struct row_list *rows, const struct nvtx_summary_row *row, ptrdiff_t count) {
    return row - (const struct nvtx_summary_row *)rows->items < count || row[-count].kind != row->kind;
}

/* A caller is often a C++ template, whose name is as long as a kernel's. */
static char *shorten_name(const char *name) {
    static const char start[] = "(unnamed, in ";
    if (!text_starts_with(name, start) || !name[strlen(start)])
        return must_strdup(name);
    AUTO_FREE char *caller = must_format("%.*s", (int)(strlen(name) - sizeof start), name + strlen(start));
    AUTO_FREE char *shortened = kernel_name_shorten(caller);
    return must_format("%s%s)", start, shortened);
}

static void print(const struct page *page, const struct analysis *analysis) {
    static const struct text_column columns[] = {
        {"kind", CELL_WORD},    {"total", CELL_NUMBER}, {"mean", CELL_NUMBER}, {"longest", CELL_NUMBER},
        {"count", CELL_NUMBER}, {"open", CELL_NUMBER},  {"domain", CELL_TEXT}, {"name", CELL_TEXT},
    };
    const struct row_list *rows = &analysis->summary.tables[TABLE_NVTX_SUMMARY];
    /* Most jobs make no call, and the list of sources says so. */
    if (!rows->count)
        return;
    page_heading(page, "NVTX ranges and marks", "wall time on the host, over all threads");
    struct text_table table = TEXT_TABLE(columns);
    bool lacks_names = false;
    for (EACH_ROW(const struct nvtx_summary_row, row, rows)) {
        if (!is_among_first(rows, row, TEXT_ROWS_OF_A_KIND) || row->count <= 0)
            continue;
        AUTO_FREE char *name = shorten_name(names_text(&analysis->names, row->name));
        AUTO_FREE char *caller =
            row->library ? must_format("? (%s)", names_text(&analysis->names, row->library)) : NULL;
        lacks_names |= row->library != 0;
        TABLE_ADD_ROW(&table, describe_kind(row->kind), unless_zero(row->total_ns, units_duration).text,
                      unless_zero(row->total_ns / row->count, units_duration).text,
                      unless_zero(row->max_ns, units_duration).text, units_count(row->count).text,
                      unless_zero(row->unfinished, units_count).text,
                      row->domain ? names_text(&analysis->names, row->domain) : caller, name);
    }
    text_table_print(&table, page);
    if (lacks_names)
        page_paragraph(page, PAGE_INDENT, PAGE_FAINT,
                       "NVTX keeps no domain or string that was registered before the attach, so the caller "
                       "stands in for it.");
}

static void add_keys(json_t *process, const struct analysis *analysis) {
    const struct row_list *rows = &analysis->summary.tables[TABLE_NVTX_SUMMARY];
    const struct names *names = &analysis->names;
    json_t *ranges = json_array();
    for (EACH_ROW(const struct nvtx_summary_row, row, rows))
        if (is_among_first(rows, row, JSON_ROWS_OF_A_KIND))
            json_array_append_new(
                ranges, json_pack("{ss ss ss? ss? sI sI sI sI}", "name", names_text(names, row->name), "kind",
                                  labels_text(&span_kind_labels, row->kind), "domain",
                                  names_text_or_null(names, row->domain), "library",
                                  names_text_or_null(names, row->library), "count", row->count, "unfinished",
                                  row->unfinished, "total_ns", row->total_ns, "max_ns", row->max_ns));
    json_object_set_new(process, "top_nvtx", ranges);
}

const struct report_layer nvtx_layer = {NULL, print, add_keys};
