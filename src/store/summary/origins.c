#include "store/summary/origins.h"

#define ORIGINS_PER_KERNEL 3
/* Origins that first appear after so many are not counted, which keeps memory fixed. */
#define MAX_ORIGINS 262144

void origins_add(struct origins *origins, uint32_t name, const struct work_origin *origin,
                 int64_t duration_ns) {
    if (!(origin->call | origin->operator_name))
        return;
    /* A kernel comes from the same line in each layer of a model, and perhaps in a new annotation each time.
     */
    uint32_t key[] = {name, origin->call, origin->operator_name, origin->outer_operator, origin->frame};
    if (origins->rows.rows.count >= MAX_ORIGINS && !intern_find(&origins->rows.keys, key, sizeof key))
        return;
    struct kernel_origin_row *row = TALLY_ROW(&origins->rows, struct kernel_origin_row, key);
    if (!row->count++)
        *row = (struct kernel_origin_row){.count = 1, .name = name, .origin = *origin};
    row->total_ns += duration_ns;
    if (row->origin.module != origin->module)
        row->origin.module = 0;
    if (row->origin.annotation != origin->annotation)
        row->origin.annotation = 0;
}

static int compare_rows(const void *left, const void *right) {
    const struct kernel_origin_row *a = left, *b = right;
    int order = compare_numbers(a->name, b->name);
    return order ? order : compare_numbers(b->total_ns, a->total_ns);
}

struct row_list origins_finish(struct origins *origins) {
    struct row_list rows = tally_take_rows(&origins->rows);
    rows_sort(rows.items, rows.count, sizeof(struct kernel_origin_row), compare_rows);
    struct kernel_origin_row *all = rows.items;
    size_t kept = 0, of_name = 0;
    for (size_t i = 0; i < rows.count; i++) {
        of_name = kept && all[kept - 1].name == all[i].name ? of_name + 1 : 1;
        if (of_name <= ORIGINS_PER_KERNEL)
            all[kept++] = all[i];
    }
    rows.count = kept;
    return rows;
}
