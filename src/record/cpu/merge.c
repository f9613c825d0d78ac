#include "record/cpu/merge.h"

void merger_find_interpreter(struct merger *merger, struct code_map *map) {
    LIST_EACH (binary, &map->binaries) {
        struct image image;
        struct code_place place;
        uint64_t loop = image_open(map->process, (*binary)->start, &image)
                            ? image_find_symbol(&image, "_PyEval_EvalFrameDefault")
                            : 0;
        if (loop && code_map_find(map, loop, &place)) {
            merger->interpreter = place.binary;
            merger->loop = place.address;
            return;
        }
    }
}

/* The compiler moves the loop's rarely run part elsewhere, where a stripped interpreter has no name for it.
 * It still runs in the loop's frame, whose size gives it away. */
static bool is_loop(const struct merger *merger, const struct native_frame *frame) {
    return frame->binary && frame->binary == merger->interpreter &&
           (frame->function == merger->loop ||
            (frame->is_split_off && frame->stack_bytes && frame->stack_bytes == merger->loop_stack_bytes));
}

static int count_loops(struct merger *merger, const struct native_stack *stack) {
    int count = 0;
    for (size_t i = stack->depth; i--;) {
        const struct native_frame *frame = &stack->frames[i];
        count += is_loop(merger, frame);
        /* The innermost frame may be in its prologue. */
        if (i && frame->stack_bytes && is_loop(merger, frame))
            merger->loop_stack_bytes = frame->stack_bytes;
    }
    return count;
}

bool merger_sees_python(struct merger *merger, const struct native_stack *stack) {
    return count_loops(merger, stack) > 0;
}

/* Finds the `evaluation` of the outermost loop among the native frames. False if the two sides disagree. */
static bool align(const struct native_stack *stack, int loops, const struct python_side *side,
                  int *outermost) {
    const struct python_frames *frames = &side->frames;
    if (side->certainty == PYTHON_MERGE_MISSING || !frames->count)
        return false;
    int last = (int)frames->items[frames->count - 1].evaluation;
    bool has_both_ends = stack->end == UNWIND_WHOLE && !frames->is_cut;
    *outermost = has_both_ends ? last : loops - 1;
    if (side->certainty == PYTHON_MERGE_LIKELY) {
        int known = last - (int)frames->items[0].evaluation + 1;
        return has_both_ends && (side->lacks_inner ? known <= loops : known == loops);
    }
    /* A loop that is just starting or ending has no Python frame. */
    if (has_both_ends)
        return loops == last + 1 || loops == last + 2;
    return frames->is_cut || loops <= last + 2;
}

/* Adds the frames of the given evaluation, and of any further out. `left` counts those still to add. */
static uint32_t add_python(struct merger *merger, uint32_t id, const struct python_side *side, size_t *left,
                           int evaluation) {
    while (*left && (int)side->frames.items[*left - 1].evaluation >= evaluation) {
        id = stack_add_python(&merger->table, id, merger->python, side->frames.items[--*left]);
        if (!*left && side->lacks_inner)
            id = stack_add_mark(&merger->table, id, MARK_INNER_PYTHON);
    }
    return id;
}

struct merged_stack merger_add(struct merger *merger, const struct native_stack *stack,
                               const struct python_side *side) {
    int loops = count_loops(merger, stack), evaluation = 0;
    bool fits = align(stack, loops, side, &evaluation);
    size_t left = fits ? side->frames.count : 0;
    uint32_t id = 0;
    if (stack->end != UNWIND_WHOLE)
        id = stack_add_mark(&merger->table, 0, stack->end == UNWIND_CUT ? MARK_CUT : MARK_FAILED);
    id = add_python(merger, id, side, &left, evaluation + 1);
    for (size_t i = stack->depth; i--;) {
        size_t left_before = left;
        if (is_loop(merger, &stack->frames[i]))
            id = add_python(merger, id, side, &left, evaluation--);
        if (left == left_before)
            id = stack_add_native(&merger->table, id, &stack->frames[i]);
    }
    bool ran_python = loops || side->frames.count;
    return (struct merged_stack){id, fits         ? side->certainty
                                     : ran_python ? PYTHON_MERGE_MISSING
                                                  : PYTHON_MERGE_NONE};
}
