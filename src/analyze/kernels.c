#include "analyze/kernels.h"

#include <string.h>

static int compare_kernels(const void *left, const void *right) {
    const struct kernel *a = left, *b = right;
    int order = compare_numbers(b->times->total_ns, a->times->total_ns);
    return order ? order : strcmp(a->name, b->name);
}

void kernel_view_build(struct kernel_view *view, const struct summary *summary, const struct names *names) {
    for (EACH_ROW(const struct kernel_summary_row, row, &summary->tables[TABLE_KERNEL_SUMMARY])) {
        struct kernel kernel = {names_text(names, row->name), row};
        if (row->class == GPU_CLASS_MEMCPY || row->class == GPU_CLASS_MEMSET) {
            *LIST_APPEND(&view->transfers) = kernel;
            continue;
        }
        *LIST_APPEND(&view->kernels) = kernel;
        view->kernel_ns += row->total_ns;
        view->launches += row->count;
    }
    rows_sort(view->kernels.items, view->kernels.count, sizeof(struct kernel), compare_kernels);
    rows_sort(view->transfers.items, view->transfers.count, sizeof(struct kernel), compare_kernels);
}
