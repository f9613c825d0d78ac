/* Samples by native function. */

#include "base/cleanup.h"
#include "report/cpu/view.h"

#include <string.h>

struct sums {
    struct tally functions, origins;
};

/* A sample that ends in a Python frame was in the interpreter's loop. */
static struct cpu_function *find_function(struct sums *sums, const struct native_node *node) {
    bool is_python =
        node->row.kind == NATIVE_FRAME_PYTHON || strcmp(node->code.function, NATIVE_MARK_INNER_PYTHON) == 0;
    const uint32_t key[] = {is_python ? 0 : node->row.function, is_python ? 0 : node->row.file};
    struct cpu_function *function = TALLY_ROW(&sums->functions, struct cpu_function, key);
    function->code = is_python ? (struct code_line){.function = "[Python bytecode]"} : node->code;
    return function;
}

/* Adds to the function's time under `origin`, and keeps the origin that has most. */
static void add_origin(struct sums *sums, const struct cpu_function *function,
                       const struct native_node *origin, int64_t ns, const struct native_node **best,
                       int64_t *best_ns) {
    if (!origin)
        return;
    const uint32_t key[] = {function - (const struct cpu_function *)sums->functions.rows.items,
                            best == &function->caller, origin->row.function, origin->row.file,
                            origin->row.line};
    int64_t *sum = TALLY_ROW(&sums->origins, int64_t, key);
    if ((*sum += ns) > *best_ns) {
        *best = origin;
        *best_ns = *sum;
    }
}

static void add_stack(struct cpu_view *view, struct sums *sums, const struct cpu_summary_row *stack,
                      const struct native_node *leaf) {
    struct cpu_function *function = find_function(sums, leaf);
    function->self_ns += stack->on_cpu_ns;
    function->kernel_ns += stack->kernel_ns;
    add_origin(sums, function, leaf->user, stack->on_cpu_ns, &function->user_line, &function->user_line_ns);
    const struct native_node *caller = leaf->parent;
    while (caller && !native_node_has_name(caller))
        caller = caller->parent;
    add_origin(sums, function, caller, stack->on_cpu_ns, &function->caller, &function->caller_ns);
    for (const struct native_node *node = leaf; node; node = node->parent) {
        if (node == leaf || node->row.kind == NATIVE_FRAME_CODE) {
            function = find_function(sums, node);
            function->total_ns += function->last_stack == stack ? 0 : stack->on_cpu_ns;
            function->last_stack = stack;
        }
        if (!node->parent && node->row.kind == NATIVE_FRAME_MARK)
            *(strcmp(node->code.function, NATIVE_MARK_FAILED) == 0 ? &view->failed_ns : &view->cut_ns) +=
                stack->on_cpu_ns;
    }
}

static int compare_functions(const void *left, const void *right) {
    const struct cpu_function *a = left, *b = right;
    return compare_numbers(b->self_ns, a->self_ns)
               ?: compare_numbers(b->total_ns, a->total_ns) ?: strcmp(a->code.function, b->code.function);
}

static int compare_libraries(const void *left, const void *right) {
    const struct cpu_library *a = left, *b = right;
    return compare_numbers(b->self_ns, a->self_ns) ?: strcmp(a->name, b->name);
}

static void add_libraries(struct cpu_view *view) {
    struct tally libraries = {0};
    for (EACH_ROW(const struct cpu_function, function, &view->functions)) {
        const char *name = function->code.file ?: function->code.function;
        if (!function->self_ns)
            continue;
        struct cpu_library *library = tally_row(&libraries, name, strlen(name), sizeof *library);
        *library = (struct cpu_library){name, library->self_ns + function->self_ns};
    }
    view->libraries = tally_take_rows(&libraries);
    rows_sort(view->libraries.items, view->libraries.count, sizeof(struct cpu_library), compare_libraries);
}

void cpu_view_add_functions(struct cpu_view *view, const struct row_list *stacks) {
    struct sums sums = {0};
    for (EACH_ROW(const struct cpu_summary_row, stack, stacks)) {
        if (!cpu_view_thread(view, stack->tid))
            continue;
        const struct native_node *leaf = native_tree_find(&view->tree, stack->stack_id);
        view->samples += stack->samples;
        view->sampled_ns += stack->on_cpu_ns;
        view->kernel_ns += stack->kernel_ns;
        view->python_ns[labels_known(&python_merge_labels, stack->python)] += stack->on_cpu_ns;
        if (leaf && stack->samples)
            add_stack(view, &sums, stack, leaf);
    }
    view->functions = tally_take_rows(&sums.functions);
    rows_sort(view->functions.items, view->functions.count, sizeof(struct cpu_function), compare_functions);
    tally_free(&sums.origins);
    add_libraries(view);
}
