#include "store/summary/ranges.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

const char *module_instance(const char *name) {
    static const char prefix[] = "nn.Module: ";
    return text_starts_with(name, prefix) ? name + strlen(prefix) : name;
}

size_t module_class_size(const char *instance) {
    size_t size = strlen(instance), end = size;
    while (end && isdigit((unsigned char)instance[end - 1]))
        end--;
    return end > 1 && end < size && instance[end - 1] == '_' ? end - 1 : size;
}

struct subtree {
    int64_t total_ns, gpu_ns, gpu_events;
    int64_t module_self_ns, module_gpu_ns; /* of a module: with the calls below it, down to the next module */
    uint32_t first_child, next_sibling;
    uint32_t rows[2]; /* its own and a module's class, counted from 1 */
};

static uint32_t find_row(struct tally *rows, uint32_t kind, uint32_t key_name, const struct call_node *node) {
    uint32_t key[] = {kind, key_name, node->frame};
    struct range_summary_row *row = TALLY_ROW(rows, struct range_summary_row, key);
    row->kind = kind;
    row->name = row->name ? row->name : node->name;
    row->frame = node->frame;
    return row - (struct range_summary_row *)rows->rows.items + 1;
}

static void sum_subtrees(const struct call_tree *tree, struct subtree *subtrees) {
    for (size_t id = tree->nodes.count - 1; id > 0; id--) {
        const struct call_node *node = &tree->nodes.items[id];
        struct subtree *own = &subtrees[id], *parent = &subtrees[node->parent];
        own->total_ns += node->self_ns;
        own->gpu_ns += node->gpu_ns;
        own->gpu_events += node->gpu_events;
        parent->total_ns += own->total_ns;
        parent->gpu_ns += own->gpu_ns;
        parent->gpu_events += own->gpu_events;
        subtrees[node->module].module_self_ns += node->self_ns;
        subtrees[node->module].module_gpu_ns += node->gpu_ns;
        own->next_sibling = parent->first_child;
        parent->first_child = id;
    }
}

static void add_node(struct range_summary_row *row, const struct call_node *node,
                     const struct subtree *subtree, bool is_outermost) {
    row->count += node->count;
    row->self_ns += node->kind == RANGE_MODULE ? subtree->module_self_ns : node->self_ns;
    row->gpu_self_ns += node->kind == RANGE_MODULE ? subtree->module_gpu_ns : node->gpu_ns;
    if (is_outermost) {
        row->total_ns += subtree->total_ns;
        row->gpu_total_ns += subtree->gpu_ns;
        row->gpu_events += subtree->gpu_events;
    }
}

/* Depth first, counting how often each row is on the path. */
static void walk(const struct call_tree *tree, const struct subtree *subtrees, struct row_list *rows) {
    struct range_summary_row *all = rows->items;
    AUTO_FREE uint32_t *on_path = must_calloc(rows->count + 1, sizeof *on_path);
    for (uint32_t id = subtrees[0].first_child; id;) {
        for (size_t i = 0; i < 2 && subtrees[id].rows[i]; i++) {
            uint32_t row = subtrees[id].rows[i];
            add_node(&all[row - 1], &tree->nodes.items[id], &subtrees[id], on_path[row]++ == 0);
        }
        uint32_t next = subtrees[id].first_child;
        for (; id && !next; id = tree->nodes.items[id].parent) {
            on_path[subtrees[id].rows[0]]--;
            on_path[subtrees[id].rows[1]]--;
            next = subtrees[id].next_sibling;
        }
        id = next;
    }
}

struct row_list ranges_sum(const struct call_tree *tree, const struct names *names) {
    AUTO_FREE struct subtree *subtrees = must_calloc(tree->nodes.count, sizeof *subtrees);
    AUTO(intern_free) struct intern_table classes = {0};
    struct tally tally = {0};
    sum_subtrees(tree, subtrees);
    for (size_t id = 1; id < tree->nodes.count; id++) {
        const struct call_node *node = &tree->nodes.items[id];
        subtrees[id].rows[0] = find_row(&tally, node->kind, node->name, node);
        if (node->kind != RANGE_MODULE)
            continue;
        const char *instance = module_instance(names_text(names, node->name));
        uint32_t class = intern_add(&classes, instance, module_class_size(instance), NULL);
        subtrees[id].rows[1] = find_row(&tally, RANGE_MODULE_CLASS, class, node);
    }
    struct row_list rows = tally_take_rows(&tally);
    walk(tree, subtrees, &rows);
    return rows;
}
