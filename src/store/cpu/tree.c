#include "store/cpu/tree.h"

#include "store/cursor.h"

#include <stdlib.h>
#include <string.h>

static int compare_nodes(const void *left, const void *right) {
    const struct native_node *a = left, *b = right;
    return compare_numbers(a->row.id, b->row.id);
}

const struct native_node *native_tree_find(const struct native_tree *tree, uint32_t id) {
    if (!id || !tree->nodes.count)
        return NULL;
    if (id <= tree->nodes.count && tree->nodes.items[id - 1].row.id == id)
        return &tree->nodes.items[id - 1];
    return bsearch(&(struct native_node){.row.id = id}, tree->nodes.items, tree->nodes.count,
                   sizeof *tree->nodes.items, compare_nodes);
}

void native_tree_add(struct native_tree *tree, const struct native_stack_row *row,
                     const struct names *names) {
    *LIST_APPEND(&tree->nodes) = (struct native_node){
        .row = *row,
        .code = {names_text(names, row->function), names_text_or_null(names, row->file), row->line},
    };
}

void native_tree_link(struct native_tree *tree) {
    rows_sort(tree->nodes.items, tree->nodes.count, sizeof *tree->nodes.items, compare_nodes);
    LIST_EACH (node, &tree->nodes) {
        /* So that a damaged file cannot hold a loop. */
        node->parent =
            node->row.parent_id < node->row.id ? native_tree_find(tree, node->row.parent_id) : NULL;
        bool is_users = node->row.kind == NATIVE_FRAME_PYTHON && node->code.file &&
                        !library_relative_path(node->code.file);
        node->user = is_users ? node : node->parent ? node->parent->user : NULL;
    }
}

int native_tree_load(struct native_tree *tree, struct profile *profile, size_t process,
                     const struct names *names, struct error *err) {
    struct cursor *cursor = cursor_open(profile, process, TABLE_NATIVE_STACKS, CURSOR_ANY_ORDER);
    for (const struct native_stack_row *row; (row = cursor_next(cursor));)
        native_tree_add(tree, row, names);
    native_tree_link(tree);
    return cursor_close(cursor, err);
}

bool native_node_has_name(const struct native_node *node) {
    return node->row.kind != NATIVE_FRAME_MARK && !strstr(node->code.function, "+0x");
}

void native_tree_free(struct native_tree *tree) {
    free(tree->nodes.items);
}
