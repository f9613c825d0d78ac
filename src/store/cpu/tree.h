#pragma once

/* A process's merged stacks. */

#include "store/cpu/rows.h"
#include "store/stack_tree.h"

struct native_node {
    struct native_stack_row row;
    struct code_line code;            /* `file` is NULL where there is no code, and `line` 0 but for Python */
    const struct native_node *parent; /* or NULL */
    const struct native_node *user;   /* the nearest frame of the user's own Python, from this one out */
};

struct native_tree {
    LIST(struct native_node) nodes; /* by id */
};

/* The tree needs freeing even if it fails. */
int native_tree_load(struct native_tree *tree, struct profile *profile, size_t process,
                     const struct names *names, struct error *err);
/* For a tree that is made row by row. Nodes have their `parent` and `user` once it is linked. */
void native_tree_add(struct native_tree *tree, const struct native_stack_row *row, const struct names *names);
void native_tree_link(struct native_tree *tree);
/* NULL for a stack that the profile lacks. */
const struct native_node *native_tree_find(const struct native_tree *tree, uint32_t id);
/* False for a mark, and for a function that has only its library and offset. */
bool native_node_has_name(const struct native_node *node);
void native_tree_free(struct native_tree *tree);
