#pragma once

/* A process's Python stacks, and the lines that they stand for. */

#include "store/names.h"
#include "store/row_list.h"

struct code_line {
    const char *function, *file; /* both NULL for none */
    int line;
};

struct stack_node {
    uint32_t id, parent_id;
    uint32_t function_name, file_name;
    int first_line;
    struct code_line code;
    struct stack_node *parent;
    const struct stack_node *user; /* the nearest frame of the user's own code, from this one out; or NULL */
    int visit;
};

struct stack_tree {
    LIST(struct stack_node) nodes; /* by id */
};

int stack_tree_load(struct stack_tree *tree, struct profile *profile, size_t process,
                    const struct names *names, struct error *err);
/* NULL for a stack that the profile lacks. */
const struct stack_node *stack_tree_find(const struct stack_tree *tree, uint32_t id);

/* The path below site-packages or the standard library, or NULL if the file is the user's own. */
const char *library_relative_path(const char *file);

/* One row per line of the user's own code, with all that it called. A stack without such a line counts for
 * its innermost one. */
struct python_line {
    struct code_line user;      /* may be none */
    struct code_line innermost; /* the one seen longest below `user` */
    int64_t samples, total_ns, on_cpu_ns;
    int64_t innermost_ns;
};

/* Collects samples by line. Zero is the empty one. */
struct line_tally {
    struct tally pairs;
};

void line_tally_add(struct line_tally *tally, const struct stack_node *stack, int64_t samples,
                    int64_t total_ns, int64_t on_cpu_ns);
/* Frees the tally. The rows are python_line, most time first. */
struct row_list line_tally_finish(struct line_tally *tally);
/* Frees the tally. Returns the line with most time, or an empty one, and the samples of all lines. */
struct python_line line_tally_finish_top(struct line_tally *tally, int64_t *all_samples_ret);
