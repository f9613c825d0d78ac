#include "analyze/api_calls.h"

#include <string.h>
#include <sys/param.h>

static int compare_calls(const void *left, const void *right) {
    const struct api_call *a = left, *b = right;
    int order = compare_numbers(b->total_ns, a->total_ns);
    return order ? order : strcmp(a->name, b->name);
}

struct row_list api_call_view_build(const struct summary *summary, const struct names *names) {
    struct tally calls = {0};
    for (EACH_ROW(const struct api_summary_row, row, &summary->tables[TABLE_API_SUMMARY])) {
        uint32_t key[] = {row->name, row->kind};
        struct api_call *call = TALLY_ROW(&calls, struct api_call, key);
        call->name = names_text(names, row->name);
        call->kind = row->kind;
        call->count += row->count;
        call->failed += row->failed;
        call->total_ns += row->total_ns;
        call->max_ns = MAX(call->max_ns, row->max_ns);
        call->bytes += row->bytes;
        call->gpu_events += row->gpu_events;
        call->gpu_ns += row->gpu_ns;
    }
    struct row_list rows = tally_take_rows(&calls);
    rows_sort(rows.items, rows.count, sizeof(struct api_call), compare_calls);
    return rows;
}
