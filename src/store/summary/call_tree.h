#pragma once

/* Every distinct path of nested ranges on the host's threads, with the time spent there. Python calls,
 * annotations and operators each nest among themselves, since a profiler times each layer apart. */

#include "store/rows.h"
#include "store/stack_tree.h"
#include "store/summary_rows.h"

struct call_node {
    uint32_t parent;
    uint32_t kind; /* enum range_kind */
    uint32_t name;
    uint32_t frame; /* of a Python call */
    /* From this node outward: the outermost name, the innermost module's node, and the innermost frame of the
     * user's own code. */
    uint32_t outer_name, module, own_frame;
    int64_t count, self_ns;
    int64_t gpu_events, gpu_ns; /* launched while this was the innermost */
};

struct call_tree {
    const struct stack_tree *stacks;
    LIST(struct call_node) nodes; /* a parent comes before its children; node 0 stands for none */
    uint32_t *slots;
    size_t slot_count;
};

/* Where a thread is, as the innermost node of each layer. */
struct host_place {
    uint32_t python, annotation, operator_node;
    uint32_t stack_id; /* a whole Python stack that was recorded there, or 0 */
    uint32_t backward; /* 1 if `python` is where the forward pass was that this operator differentiates */
};

void call_tree_start(struct call_tree *tree, const struct stack_tree *stacks);
/* Past a limit of nodes a new path loses its parent, which keeps memory fixed and self times true. */
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, enum range_kind kind, uint32_t name,
                         uint32_t frame);
/* The frame that stands for the place: the innermost of the user's own, or else the innermost. */
uint32_t call_tree_frame(const struct call_tree *tree, const struct host_place *place);
/* `call` is a name. */
struct work_origin call_tree_origin(const struct call_tree *tree, const struct host_place *place,
                                    uint32_t call);
void call_tree_add_work(struct call_tree *tree, const struct host_place *place, int64_t duration_ns);
void call_tree_free(struct call_tree *tree);
