/* The trees of flame graphs. Sampled stacks stand under their threads, for the page to choose among. */

#include "analyze/flame.h"

#include "serve/process/flame_tree.h"
#include "serve/process/routes.h"
#include "store/cpu/tree.h"

#include <string.h>

#define DEFAULT_NODES 50000
#define MAX_NODES 200000
/* A stack may be as deep as a profile has frames, and each would then cost that much. */
#define MAX_DEPTH 2048

enum kind { PYTHON, PYTHON_CPU, PYTHON_OFF_CPU, NATIVE_CPU, NATIVE_OFF_CPU, TRACED_HOST, TRACED_GPU };

struct builder {
    struct flame_tree tree;
    const struct analysis *analysis;
    struct tally thread_names;      /* a text for each tid */
    struct tally label_kinds;       /* a text for each name of a range, a call or GPU work */
    uint32_t frames[MAX_DEPTH + 1]; /* of one stack, innermost first */
    size_t depth;
};

static uint32_t mark(struct builder *builder, const char *text) {
    return flame_tree_frame(&builder->tree, &(struct code_line){.function = text}, "mark");
}

/* Returns whether there is room for one further out. */
static bool push(struct builder *builder, const struct code_line *code, const char *kind) {
    bool has_room = builder->depth < MAX_DEPTH;
    builder->frames[builder->depth++] =
        has_room ? flame_tree_frame(&builder->tree, code, kind) : mark(builder, "[outer frames cut]");
    return has_room;
}

/* The node of the frames that were pushed. */
static uint32_t take_stack(struct builder *builder, uint32_t node) {
    while (builder->depth)
        node = flame_tree_child(&builder->tree, node, builder->frames[--builder->depth]);
    return node;
}

static uint32_t thread_node(struct builder *builder, uint32_t tid) {
    const char *name = *TALLY_ROW(&builder->thread_names, const char *, tid);
    return flame_tree_child(&builder->tree, 0, flame_tree_thread(&builder->tree, tid, name));
}

static void add_marked(struct builder *builder, uint32_t node, const char *text, int64_t self_ns) {
    struct flame_tree *tree = &builder->tree;
    if (self_ns > 0)
        flame_tree_add(tree, text ? flame_tree_child(tree, node, mark(builder, text)) : node, self_ns);
}

/* Whatever a damaged file holds, it cannot overflow. */
static int64_t rest_of(int64_t whole_ns, int64_t part_ns) {
    return part_ns >= 0 && whole_ns > part_ns ? whole_ns - part_ns : 0;
}

static void add_python(struct builder *builder, enum kind kind) {
    const struct analysis *analysis = builder->analysis;
    for (EACH_ROW(const struct python_summary_row, row, &analysis->summary.tables[TABLE_PYTHON_SUMMARY])) {
        const struct stack_node *top = stack_tree_find(&analysis->stacks, row->stack_id);
        for (const struct stack_node *node = top; node && push(builder, &node->code, "python");)
            node = node->parent;
        add_marked(builder, take_stack(builder, thread_node(builder, row->tid)),
                   top ? NULL : "[stack not read]",
                   kind == PYTHON       ? row->total_ns
                   : kind == PYTHON_CPU ? row->on_cpu_ns
                                        : rest_of(row->total_ns, row->on_cpu_ns));
    }
}

static int add_native(struct builder *builder, enum kind kind, struct error *err) {
    const struct analysis *analysis = builder->analysis;
    AUTO(native_tree_free) struct native_tree stacks = {0};
    if (native_tree_load(&stacks, analysis->profile, analysis->process_index, &analysis->names, err) < 0)
        return -1;
    for (EACH_ROW(const struct cpu_summary_row, row, &analysis->summary.tables[TABLE_CPU_SUMMARY])) {
        const struct native_node *top = native_tree_find(&stacks, row->stack_id);
        for (const struct native_node *node = top;
             node && push(builder, &node->code, labels_text(&native_frame_kind_labels, node->row.kind));)
            node = node->parent;
        uint32_t node = take_stack(builder, thread_node(builder, row->tid));
        add_marked(builder, node, top ? NULL : "[stack not read]",
                   kind == NATIVE_CPU ? rest_of(row->on_cpu_ns, row->kernel_ns) : row->blocked_ns);
        add_marked(builder, node, "[kernel]", kind == NATIVE_CPU ? row->kernel_ns : 0);
    }
    for (EACH_ROW(const struct cpu_thread_row, row, &analysis->summary.tables[TABLE_CPU_THREADS]))
        add_marked(builder, thread_node(builder, row->tid), "[run queue]",
                   kind == NATIVE_OFF_CPU ? row->queued_ns : 0);
    return 0;
}

static const char **kind_of_label(struct builder *builder, const char *text) {
    return tally_row(&builder->label_kinds, text, strlen(text), sizeof(const char *));
}

static void take_traced(void *context, const struct flame_stack *stack) {
    struct builder *builder = context;
    for (size_t i = stack->depth; i-- > 0;) {
        const struct code_line *code = &stack->frames[i];
        if (!push(builder, code, code->file ? "python" : *kind_of_label(builder, code->function) ?: "other"))
            break;
    }
    flame_tree_add(&builder->tree, take_stack(builder, 0), stack->total_ns);
}

static int add_traced(struct builder *builder, enum kind kind, struct error *err) {
    const struct analysis *analysis = builder->analysis;
    const struct row_list *tables = analysis->summary.tables;
    for (EACH_ROW(const struct range_summary_row, row, &tables[TABLE_RANGE_SUMMARY]))
        *kind_of_label(builder, names_text(&analysis->names, row->name)) =
            labels_text(&range_kind_labels, row->kind == RANGE_MODULE_CLASS ? RANGE_MODULE : row->kind);
    for (EACH_ROW(const struct api_summary_row, row, &tables[TABLE_API_SUMMARY]))
        *kind_of_label(builder, names_text(&analysis->names, row->name)) = "call";
    for (EACH_ROW(const struct kernel_summary_row, row, &tables[TABLE_KERNEL_SUMMARY]))
        *kind_of_label(builder, names_text(&analysis->names, row->name)) =
            labels_text(&gpu_class_labels, row->class);
    return flame_scan(analysis->profile, analysis->process_index, kind == TRACED_GPU ? FLAME_GPU : FLAME_HOST,
                      take_traced, builder, err);
}

static void see_thread(void *context, const void *row) {
    struct builder *builder = context;
    const struct thread_row *thread = row;
    *TALLY_ROW(&builder->thread_names, const char *, thread->tid) =
        names_text_or_null(&builder->analysis->names, thread->name);
}

static void builder_free(struct builder *builder) {
    flame_tree_free(&builder->tree);
    tally_free(&builder->thread_names);
    tally_free(&builder->label_kinds);
}

json_t *flame_reply(struct request *request, const struct analysis *analysis, struct error *err) {
    static const char *const kinds[] = {"python", "python-cpu", "python-off-cpu", "cpu", "off-cpu", "host",
                                        "gpu",    NULL};
    size_t kind = PYTHON;
    int64_t limit = DEFAULT_NODES;
    AUTO(builder_free) struct builder builder = {.analysis = analysis};
    if (request_choice(request, "kind", kinds, &kind, err) < 0 ||
        request_integer(request, "limit", 1, MAX_NODES, &limit, err) < 0 ||
        scan_rows(request, TABLE_THREADS, see_thread, &builder, err) < 0)
        return NULL;
    if (kind < NATIVE_CPU)
        add_python(&builder, kind);
    else if ((kind < TRACED_HOST ? add_native : add_traced)(&builder, kind, err) < 0)
        return NULL;
    return flame_tree_json(&builder.tree, limit, "total_ns");
}
