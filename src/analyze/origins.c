#include "analyze/origins.h"

#include "store/summary/ranges.h"

#include <stdlib.h>
#include <string.h>

static struct range describe_range(const struct range_summary_row *row, const struct names *names,
                                   const struct stack_tree *tree) {
    struct code_line code = stack_tree_code(tree, row->frame);
    const char *name = code.function ? code.function : names_text(names, row->name);
    if (row->kind == RANGE_MODULE || row->kind == RANGE_MODULE_CLASS)
        name = module_instance(name);
    size_t size = row->kind == RANGE_MODULE_CLASS ? module_class_size(name) : strlen(name);
    return (struct range){must_format("%.*s", (int)size, name), code, row};
}

static int compare_ranges(const void *left, const void *right) {
    const struct range *first = left, *second = right;
    const struct range_summary_row *a = first->times, *b = second->times;
    int order = 0;
    if (a->kind == RANGE_OPERATOR)
        order = compare_numbers(b->gpu_self_ns, a->gpu_self_ns);
    else if (a->kind != RANGE_PYTHON)
        order = compare_numbers(b->gpu_total_ns, a->gpu_total_ns);
    if (!order && (a->kind == RANGE_OPERATOR || a->kind == RANGE_PYTHON))
        order = compare_numbers(b->self_ns, a->self_ns);
    order = order ? order : compare_numbers(b->total_ns, a->total_ns);
    return order ? order : strcmp(first->name, second->name);
}

void origin_view_build(struct origin_view *view, const struct summary *summary, const struct names *names,
                       const struct stack_tree *tree) {
    for (EACH_ROW(const struct range_summary_row, row, &summary->tables[TABLE_RANGE_SUMMARY])) {
        struct row_list *list = &view->ranges[labels_known(&range_kind_labels, row->kind)];
        *(struct range *)row_list_append(list, sizeof(struct range)) = describe_range(row, names, tree);
    }
    for (size_t kind = 0; kind < COUNT_OF(view->ranges); kind++)
        rows_sort(view->ranges[kind].items, view->ranges[kind].count, sizeof(struct range), compare_ranges);
    for (EACH_ROW(const struct kernel_summary_row, row, &summary->tables[TABLE_KERNEL_SUMMARY]))
        view->gpu_ns += row->total_ns;
}

void origin_view_free(struct origin_view *view) {
    for (size_t kind = 0; kind < COUNT_OF(view->ranges); kind++) {
        for (EACH_ROW(struct range, range, &view->ranges[kind]))
            free(range->name);
        free(view->ranges[kind].items);
    }
}

struct origin origin_describe(const struct work_origin *origin, const struct names *names,
                              const struct stack_tree *tree) {
    return (struct origin){
        .call = names_text_or_null(names, origin->call),
        .operator_name = names_text_or_null(names, origin->operator_name),
        .outer_operator = names_text_or_null(names, origin->outer_operator),
        .module = origin->module ? module_instance(names_text(names, origin->module)) : NULL,
        .annotation = names_text_or_null(names, origin->annotation),
        .code = stack_tree_code(tree, origin->frame),
    };
}

struct row_list origins_of_kernel(const struct summary *summary, uint32_t name) {
    struct row_list found = {0};
    for (EACH_ROW(struct kernel_origin_row, row, &summary->tables[TABLE_KERNEL_ORIGINS])) {
        if (row->name == name && !found.count++)
            found.items = row;
        else if (row->name != name && found.count)
            break;
    }
    return found;
}
