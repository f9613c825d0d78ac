#pragma once

/* Stacks merged into a tree, with amounts of time or bytes. Nodes count from 1, a parent comes before its
 * children, and 0 is the root. */

#include "store/json.h"
#include "store/stack_tree.h"

struct flame_tree {
    struct intern_table texts, frames;
    struct tally nodes;
};

/* `kind` is what to colour it by. A library's Python function is one frame, whatever its line. */
uint32_t flame_tree_frame(struct flame_tree *tree, const struct code_line *code, const char *kind);
/* The same tid gives the same frame. `name` may be NULL. */
uint32_t flame_tree_thread(struct flame_tree *tree, uint32_t tid, const char *name);
uint32_t flame_tree_child(struct flame_tree *tree, uint32_t parent, uint32_t frame);
void flame_tree_add(struct flame_tree *tree, uint32_t node, int64_t self);
/* Of at most `limit` nodes, the widest. `total_key` names the sum of all. Call it once. */
json_t *flame_tree_json(struct flame_tree *tree, size_t limit, const char *total_key);
void flame_tree_free(struct flame_tree *tree);
