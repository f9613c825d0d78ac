#include "analyze/compare/work.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

const char *const work_kind_keys[WORK_ALL_KINDS] = {
    [WORK_KERNEL] = "kernels",
    [WORK_OPERATOR] = "operators",
    [WORK_ANNOTATION] = "annotations",
    [WORK_CUDA_CALL] = "cuda_calls",
    [WORK_PYTHON_CALL] = "python_calls",
    [WORK_PYTHON_SAMPLE] = "python_samples",
    [WORK_STAGE] = "stages",
    [WORK_KERNEL_FAMILY] = "kernel_families",
    [WORK_OPERATOR_FAMILY] = "operator_families",
};

void work_amount_add(struct work_amount *sum, const struct work_amount *part) {
    sum->count += part->count;
    sum->self_ns += part->self_ns;
    sum->total_ns += part->total_ns;
    sum->gpu_events += part->gpu_events;
    sum->gpu_ns += part->gpu_ns;
}

static int compare_texts(const char *a, const char *b) {
    return a && b ? strcmp(a, b) : !a - !b;
}

static int compare_names(const void *left, const void *right) {
    const struct work_name *a = &((const struct difference *)left)->name;
    const struct work_name *b = &((const struct difference *)right)->name;
    return compare_numbers(a->kind, b->kind)   ?: compare_texts(a->text, b->text)
           ?: compare_texts(a->file, b->file) ?: compare_numbers(a->line, b->line)
           ?: compare_numbers(a->class, b->class);
}

static uint64_t distance(int64_t a, int64_t b) {
    return (uint64_t)MAX(a, b) - (uint64_t)MIN(a, b);
}

static uint64_t change_ns(const struct difference *row) {
    return MAX(distance(row->sides[0].self_ns, row->sides[1].self_ns),
               distance(row->sides[0].gpu_ns, row->sides[1].gpu_ns));
}

static int compare_changes(const void *left, const void *right) {
    const struct difference *a = left, *b = right;
    if (a->name.kind != b->name.kind || change_ns(a) == change_ns(b))
        return compare_names(a, b);
    return change_ns(a) < change_ns(b) ? 1 : -1;
}

difference_list differences_find(const work_list sides[2]) {
    difference_list halves = {0}, rows = {0};
    for (size_t side = 0; side < 2; side++) {
        LIST_EACH (work, &sides[side]) {
            struct difference *half = LIST_APPEND(&halves);
            half->name = work->name;
            half->sides[side] = work->amount;
        }
    }
    rows_sort(halves.items, halves.count, sizeof *halves.items, compare_names);
    struct difference *row = NULL;
    LIST_EACH (half, &halves) {
        if (!row || compare_names(row, half) != 0)
            row = LIST_APPEND(&rows);
        row->name = half->name;
        work_amount_add(&row->sides[0], &half->sides[0]);
        work_amount_add(&row->sides[1], &half->sides[1]);
    }
    free(halves.items);
    rows_sort(rows.items, rows.count, sizeof *rows.items, compare_changes);
    return rows;
}
