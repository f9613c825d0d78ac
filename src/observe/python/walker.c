#include "observe/python/walker.h"

#define OWNER_GENERATOR 1
#define MAX_ADJACENT_SHIMS 16

static const uint8_t *fetch_page(struct python_walk *walk, uint64_t address) {
    for (size_t i = 0; i < PYTHON_WALK_PAGES && i < walk->pages_read; i++)
        if (walk->page_addresses[i] == address)
            return walk->pages[i];
    size_t slot = walk->pages_read % PYTHON_WALK_PAGES;
    if (!python_read(walk->reader, address, walk->pages[slot], PYTHON_PAGE_SIZE)) {
        walk->pages_read = 0;
        return NULL;
    }
    walk->pages_read++;
    walk->page_addresses[slot] = address;
    return walk->pages[slot];
}

/* Frame objects may be scattered over the heap, so a page of them is fetched only for its second frame. */
static bool is_first_touch(struct python_walk *walk, uint64_t page) {
    for (size_t i = 0; i < PYTHON_WALK_PAGES && i < walk->pages_touched; i++)
        if (walk->touched_pages[i] == page)
            return false;
    walk->touched_pages[walk->pages_touched++ % PYTHON_WALK_PAGES] = page;
    return true;
}

static const uint8_t *fetch_frame(struct python_walk *walk, uint64_t address, uint8_t *copy) {
    size_t size = walk->layout->frame_size, offset = address % PYTHON_PAGE_SIZE;
    if (offset + size > PYTHON_PAGE_SIZE ||
        (walk->layout->has_frame_objects && is_first_touch(walk, address - offset)))
        return python_read(walk->reader, address, copy, size) ? copy : NULL;
    const uint8_t *page = fetch_page(walk, address - offset);
    return page ? page + offset : NULL;
}

/* Moves on to the next frame that runs Python code, or to the end. */
static bool pass_shims(struct python_walk *walk) {
    const struct python_offsets *at = &walk->layout->at;
    for (int shims = 0; walk->layout->has_shims && walk->next; shims++) {
        uint8_t buffer[PYTHON_MAX_HEADER_SIZE];
        const uint8_t *copy = fetch_frame(walk, walk->next, buffer);
        if (!copy || shims == MAX_ADJACENT_SHIMS || copy[at->frame_state] > PYTHON_OWNER_LAST)
            return false;
        if (copy[at->frame_state] < PYTHON_OWNER_FIRST_SHIM)
            break;
        walk->next = word_at(copy, at->frame_caller);
        walk->was_called_inline = false;
        walk->evaluation++;
    }
    return true;
}

bool python_walk_start(struct python_walk *walk, const struct python_reader *reader,
                       const struct python_layout *layout, uint64_t thread) {
    walk->reader = reader;
    walk->layout = layout;
    walk->was_called_inline = false;
    walk->evaluation = 0;
    walk->guard = (struct cycle_guard){0};
    walk->pages_read = walk->pages_touched = 0;
    if (!python_read_word(reader, thread + layout->at.thread_frame, &walk->next))
        return false;
    walk->cframe = layout->has_cframe ? walk->next : 0;
    if (walk->cframe && !python_read_word(reader, walk->cframe + layout->at.cframe_frame, &walk->next))
        return false;
    return pass_shims(walk);
}

static void parse_frame_object(const struct python_layout *layout, const uint8_t *copy,
                               struct python_raw_frame *frame) {
    frame->instruction = (uint64_t)(int64_t)int_at(copy, layout->at.frame_instruction);
    frame->is_doubtful = copy[layout->at.frame_state] != layout->executing_state;
}

/* The interpreter publishes a new _PyCFrame a moment before it links the frame to its caller, and a thread
 * can be preempted in between. The _PyCFrame before it then still has frames. */
static bool has_unlinked_caller(const struct python_walk *walk) {
    const struct python_offsets *at = &walk->layout->at;
    uint64_t outer, frame;
    return python_read_word(walk->reader, walk->cframe + at->cframe_previous, &outer) &&
           python_read_word(walk->reader, outer + at->cframe_frame, &frame) && frame;
}

static bool parse_stack_frame(struct python_walk *walk, const uint8_t *copy, struct python_raw_frame *frame) {
    const struct python_offsets *at = &walk->layout->at;
    frame->instruction = word_at(copy, at->frame_instruction);
    if (at->frame_bytecode_index)
        frame->bytecode_index = (uint32_t)int_at(copy, at->frame_bytecode_index);
    /* A frame saves its stack top before it calls Python code, and marks it -1 while it runs. */
    frame->disowns_callee =
        walk->was_called_inline && at->frame_stack_top && int_at(copy, at->frame_stack_top) < 0;
    walk->was_called_inline = !at->frame_is_entry || !copy[at->frame_is_entry];
    bool is_generator = copy[at->frame_state] == OWNER_GENERATOR;
    if (copy[at->frame_state] >= PYTHON_OWNER_FIRST_SHIM || !pass_shims(walk))
        return false;
    if (walk->cframe && !walk->next && is_generator && has_unlinked_caller(walk))
        return false;
    if (!walk->was_called_inline)
        walk->cframe = 0;
    /* A generator forgets its caller when it yields, and the outermost frame is entered from C. */
    frame->is_doubtful = !frame->code || (!walk->next && (is_generator || walk->was_called_inline));
    return true;
}

enum python_step python_walk_next(struct python_walk *walk, struct python_raw_frame *frame) {
    const struct python_layout *layout = walk->layout;
    uint64_t address = walk->next;
    if (!address)
        return PYTHON_STEP_END;
    if (address % sizeof(uint64_t) || cycle_guard_trips(&walk->guard, address))
        return PYTHON_STEP_BROKEN;
    uint8_t buffer[PYTHON_MAX_HEADER_SIZE];
    const uint8_t *copy = fetch_frame(walk, address, buffer);
    if (!copy)
        return PYTHON_STEP_BROKEN;
    walk->next = word_at(copy, layout->at.frame_caller);
    *frame = (struct python_raw_frame){.address = address,
                                       .code = word_at(copy, layout->at.frame_code) & ~PYTHON_CODE_TAG_BITS,
                                       .evaluation = walk->evaluation};
    if (layout->has_frame_objects)
        parse_frame_object(layout, copy, frame);
    else if (!parse_stack_frame(walk, copy, frame))
        return PYTHON_STEP_BROKEN;
    frame->caller = walk->next;
    walk->evaluation += !layout->has_shims && !walk->was_called_inline;
    return PYTHON_STEP_FRAME;
}
