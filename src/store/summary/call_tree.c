#include "store/summary/call_tree.h"

#include <stdlib.h>

#define MAX_PATHS (1U << 20)
#define FIRST_SLOTS 256

void call_tree_start(struct call_tree *tree, const struct stack_tree *stacks) {
    *tree = (struct call_tree){
        .stacks = stacks, .slots = must_calloc(FIRST_SLOTS, sizeof *tree->slots), .slot_count = FIRST_SLOTS};
    LIST_APPEND(&tree->nodes)->kind = RANGE_OTHER;
}

/* The slot that holds a node like this, or the free one where it belongs. */
static uint32_t *find_slot(const struct call_tree *tree, uint32_t parent, uint32_t kind, uint32_t name,
                           uint32_t frame) {
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = (((uint64_t)parent << 32 | name) * odd + ((uint64_t)frame << 3 | kind)) * odd;
    for (size_t at = hash >> 32;; at++) {
        uint32_t *slot = &tree->slots[at & (tree->slot_count - 1)];
        const struct call_node *node = &tree->nodes.items[*slot];
        if (!*slot ||
            (node->parent == parent && node->name == name && node->frame == frame && node->kind == kind))
            return slot;
    }
}

static void grow_slots(struct call_tree *tree) {
    free(tree->slots);
    tree->slot_count *= 2;
    tree->slots = must_calloc(tree->slot_count, sizeof *tree->slots);
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        const struct call_node *node = &tree->nodes.items[id];
        *find_slot(tree, node->parent, node->kind, node->name, node->frame) = id;
    }
}

uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, enum range_kind kind, uint32_t name,
                         uint32_t frame) {
    uint32_t *slot = find_slot(tree, parent, kind, name, frame);
    if (*slot)
        return *slot;
    if (parent && tree->nodes.count >= MAX_PATHS)
        return call_tree_child(tree, 0, kind, name, frame);
    uint32_t id = *slot = tree->nodes.count;
    const struct call_node above = tree->nodes.items[parent];
    const struct stack_node *code = stack_tree_find(tree->stacks, frame);
    *LIST_APPEND(&tree->nodes) = (struct call_node){
        .parent = parent,
        .kind = kind,
        .name = name,
        .frame = frame,
        .outer_name = parent ? above.outer_name : name,
        .module = kind == RANGE_MODULE ? id : above.module,
        .own_frame = code && code->user == code ? frame : above.own_frame,
    };
    if (2 * tree->nodes.count > tree->slot_count)
        grow_slots(tree);
    return id;
}

uint32_t call_tree_frame(const struct call_tree *tree, const struct host_place *place) {
    const struct call_node *python = &tree->nodes.items[place->python];
    if (python->own_frame)
        return python->own_frame;
    const struct stack_node *stack = place->stack_id ? stack_tree_find(tree->stacks, place->stack_id) : NULL;
    if (stack)
        return stack->user ? stack->user->id : stack->id;
    return python->frame;
}

struct work_origin call_tree_origin(const struct call_tree *tree, const struct host_place *place,
                                    uint32_t call) {
    const struct call_node *nodes = tree->nodes.items;
    return (struct work_origin){
        .call = call,
        .operator_name = nodes[place->operator_node].name,
        .outer_operator = nodes[place->operator_node].outer_name,
        .module = nodes[nodes[place->python].module].name,
        .annotation = nodes[place->annotation].name,
        .frame = call_tree_frame(tree, place),
    };
}

void call_tree_add_work(struct call_tree *tree, const struct host_place *place, int64_t duration_ns) {
    const uint32_t ids[] = {place->python, place->annotation, place->operator_node};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        tree->nodes.items[ids[i]].gpu_events++;
        tree->nodes.items[ids[i]].gpu_ns += duration_ns;
    }
}

void call_tree_free(struct call_tree *tree) {
    free(tree->nodes.items);
    free(tree->slots);
}
