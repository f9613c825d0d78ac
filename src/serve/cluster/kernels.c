/* Kernels by process. Those are chosen that take most time in any one process, so that a kernel which is slow
 * on one rank of a thousand is among them. */

#include "serve/cluster/routes.h"
#include "store/summary/survey.h"

#include <string.h>
#include <sys/param.h>

#define MAX_KERNELS 40

struct job_kernel {
    uint32_t id; /* of its name, and its place before sorting, from 1 */
    uint32_t class;
    int64_t total_ns, most_ns;
};

struct cell {
    uint32_t kernel, process;
    int64_t count, total_ns;
};

struct matrix {
    struct tally kernels; /* job_kernel, by name */
    LIST(struct cell) cells;
};

static void matrix_free(struct matrix *matrix) {
    tally_free(&matrix->kernels);
    free(matrix->cells.items);
}

static bool has_kernels(const struct summary *summary) {
    return summary->tables[TABLE_KERNEL_SUMMARY].count;
}

static void add_process(const struct survey_row *read, void *context) {
    struct matrix *matrix = context;
    for (EACH_ROW(const struct kernel_summary_row, row, &read->summary.tables[TABLE_KERNEL_SUMMARY])) {
        const char *name = names_text(&read->names, row->name);
        struct job_kernel *kernel = tally_row(&matrix->kernels, name, strlen(name), sizeof *kernel);
        kernel->id = kernel - (struct job_kernel *)matrix->kernels.rows.items + 1;
        kernel->class = row->class;
        kernel->total_ns += row->total_ns;
        kernel->most_ns = MAX(kernel->most_ns, row->total_ns);
        *LIST_APPEND(&matrix->cells) = (struct cell){kernel->id, read->process, row->count, row->total_ns};
    }
}

static int compare_most(const void *left, const void *right) {
    const struct job_kernel *a = left, *b = right;
    return compare_numbers(b->most_ns, a->most_ns) ?: compare_numbers(a->id, b->id);
}

/* The cells are in order of their process. */
static json_t *kernel_json(const struct matrix *matrix, const struct job_kernel *kernel, size_t processes) {
    json_t *counts = json_array(), *times = json_array();
    for (size_t process = 0, at = 0; process < processes; process++) {
        int64_t count = 0, total_ns = 0;
        for (; at < matrix->cells.count && matrix->cells.items[at].process == process; at++) {
            const struct cell *cell = &matrix->cells.items[at];
            count += cell->kernel == kernel->id ? cell->count : 0;
            total_ns += cell->kernel == kernel->id ? cell->total_ns : 0;
        }
        json_array_append_new(counts, json_integer(count));
        json_array_append_new(times, json_integer(total_ns));
    }
    return json_pack("{ss ss sI so so}", "name", intern_key(&matrix->kernels.keys, kernel->id), "class",
                     labels_text(&gpu_class_labels, kernel->class), "total_ns", kernel->total_ns, "counts",
                     counts, "times_ns", times);
}

json_t *cluster_kernels_json(struct request *request, struct error *err) {
    AUTO(matrix_free) struct matrix matrix = {0};
    struct process_range all = manifest_all_processes(profile_manifest(request->profile));
    struct summary_survey survey = {SURVEY_TABLES(TABLE_KERNEL_SUMMARY), has_kernels, add_process, &matrix};
    if (summary_survey(request->profile, all, &survey, err) < 0)
        return NULL;
    struct row_list *rows = &matrix.kernels.rows;
    rows_sort(rows->items, rows->count, sizeof(struct job_kernel), compare_most);
    json_t *kernels = json_array();
    int64_t total_ns = 0;
    for (EACH_ROW(const struct job_kernel, kernel, rows)) {
        total_ns += kernel->total_ns;
        if (json_array_size(kernels) < MAX_KERNELS)
            json_array_append_new(kernels, kernel_json(&matrix, kernel, all.count));
    }
    return json_pack("{sI sI so}", "kernel_count", (json_int_t)rows->count, "total_ns", total_ns, "kernels",
                     kernels);
}
