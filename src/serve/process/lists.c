/* All kernels and ranges, where the report has only those with most time. */

#include "report/json_parts.h"
#include "serve/process/routes.h"
#include "store/json.h"
#include "store/summary/kernel_rows.h"

#include <string.h>
#include <sys/param.h>

#define MAX_SHAPES 20

/* What belongs to one kernel's name. */
struct kernel_rows {
    struct row_list origins; /* it lies in the summary */
    const struct kernel_shape_row *shapes;
    size_t shape_count;
};

static int compare_shapes(const void *left, const void *right) {
    const struct kernel_shape_row *a = left, *b = right;
    return compare_numbers(a->name, b->name) ?: compare_numbers(b->total_ns, a->total_ns);
}

static void group_by_name(struct tally *groups, const struct summary *summary) {
    const struct row_list *shapes = &summary->tables[TABLE_KERNEL_SHAPES];
    rows_sort(shapes->items, shapes->count, sizeof(struct kernel_shape_row), compare_shapes);
    for (EACH_ROW(const struct kernel_shape_row, row, shapes)) {
        struct kernel_rows *group = TALLY_ROW(groups, struct kernel_rows, row->name);
        if (!group->shape_count++)
            group->shapes = row;
    }
    for (EACH_ROW(struct kernel_origin_row, row, &summary->tables[TABLE_KERNEL_ORIGINS])) {
        struct row_list *origins = &TALLY_ROW(groups, struct kernel_rows, row->name)->origins;
        if (!origins->count++)
            origins->items = row;
    }
}

static json_t *shape_json(const struct launch_shape *shape, int64_t count, int64_t total_ns) {
    bool knows_shared = shape->block[0] || shape->shared_bytes;
    return json_pack("{sI sI so so so so}", "count", count, "total_ns", total_ns, "grid",
                     json_dimensions(shape->grid), "block", json_dimensions(shape->block), "registers",
                     json_nonzero_or_null(shape->registers), "shared_bytes",
                     json_number_if(knows_shared, shape->shared_bytes));
}

static json_t *kernel_json(const struct analysis *analysis, const struct kernel *kernel,
                           const struct kernel_rows *rows) {
    const struct kernel_summary_row *times = kernel->times;
    json_t *shapes = json_array();
    for (size_t i = 0; i < MIN(rows->shape_count, MAX_SHAPES); i++) {
        const struct kernel_shape_row *row = &rows->shapes[i];
        json_t *shape = shape_json(&row->shape, row->count, row->total_ns);
        json_object_set_new(shape, "device", json_integer(row->device));
        json_array_append_new(shapes, shape);
    }
    /* Or each kernel would search the origins of all. */
    struct analysis narrowed = *analysis;
    narrowed.summary.tables[TABLE_KERNEL_ORIGINS] = rows->origins;
    json_t *json = json_pack("{ss ss sI sI sI sI sI so so sI}", "name", kernel->name, "class",
                             labels_text(&gpu_class_labels, times->class), "graph_count", times->graph_count,
                             "min_ns", times->min_ns, "median_ns", times->median_ns, "p99_ns", times->p99_ns,
                             "max_ns", times->max_ns, "origins", kernel_origins_json(&narrowed, kernel),
                             "shapes", shapes, "shape_count", (json_int_t)rows->shape_count);
    json_object_update_new(json, shape_json(&times->shape, times->count, times->total_ns));
    return json;
}

json_t *kernels_reply(struct request *request, const struct analysis *analysis, struct error *err) {
    (void)request, (void)err;
    AUTO(tally_free) struct tally groups = {0};
    group_by_name(&groups, &analysis->summary);
    size_t count = analysis->kernels.kernels.count;
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(count, MAX_LISTED); i++) {
        const struct kernel *kernel = &analysis->kernels.kernels.items[i];
        json_array_append_new(
            rows, kernel_json(analysis, kernel, TALLY_ROW(&groups, struct kernel_rows, kernel->times->name)));
    }
    json_auto_t *as_in_report = json_pack("{sO}", "top_kernels", rows);
    add_family_keys(as_in_report, analysis);
    return json_pack("{sI so}", "count", (json_int_t)count, "rows", rows);
}

/* A Python call's summary keeps only its frame, which profilers write in one of these ways. */
static const char *find_call_name(const struct intern_table *texts, const struct code_line *code) {
    AUTO_FREE char *place_first = must_format("%s(%d): %s", code->file, code->line, code->function);
    AUTO_FREE char *place_last = must_format("%s (%s:%d)", code->function, code->file, code->line);
    const char *forms[] = {place_first, place_last, code->function};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        uint32_t id = intern_find(texts, forms[i], strlen(forms[i]));
        if (id)
            return intern_key(texts, id);
    }
    return NULL;
}

static json_t *range_json(const struct analysis *analysis, const struct intern_table *texts,
                          const struct range *range) {
    const struct range_summary_row *times = range->times;
    const char *event_name = range->code.function ? find_call_name(texts, &range->code)
                                                  : names_text_or_null(&analysis->names, times->name);
    return json_pack("{ss ss? ss? so sI sI sI sI sI sI}", "name", range->name, "event_name", event_name,
                     "file", range->code.file, "line", json_nonzero_or_null(range->code.line), "count",
                     times->count, "self_ns", times->self_ns, "total_ns", times->total_ns, "gpu_self_ns",
                     times->gpu_self_ns, "gpu_total_ns", times->gpu_total_ns, "gpu_events",
                     times->gpu_events);
}

json_t *ranges_reply(struct request *request, const struct analysis *analysis, struct error *err) {
    (void)request, (void)err;
    AUTO(intern_free) struct intern_table texts = {0};
    LIST_EACH (name, &analysis->names.rows)
        intern_add(&texts, name->text, strlen(name->text), NULL);
    json_t *kinds = json_pack("{sI}", "gpu_ns", analysis->origins.gpu_ns);
    for (uint32_t kind = 0; kind < COUNT_OF(analysis->origins.ranges); kind++) {
        const struct row_list *ranges = &analysis->origins.ranges[kind];
        json_t *rows = json_array();
        for (size_t i = 0; i < MIN(ranges->count, MAX_LISTED); i++)
            json_array_append_new(rows,
                                  range_json(analysis, &texts, (const struct range *)ranges->items + i));
        json_object_set_new(kinds, labels_text(&range_kind_labels, kind),
                            json_pack("{sI so}", "count", (json_int_t)ranges->count, "rows", rows));
    }
    return kinds;
}
