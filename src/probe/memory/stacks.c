#include "probe/memory/stacks.h"

#include "base/hash.h"
#include "probe/memory/records.h"

#define SLOTS_TRIED 16

void stack_reverse(struct stack *stack, size_t first) {
    for (size_t low = first, high = stack->depth; low + 1 < high; low++, high--) {
        struct stack_frame frame = stack->frames[low];
        stack->frames[low] = stack->frames[high - 1];
        stack->frames[high - 1] = frame;
    }
}

static uint64_t key_on_top(uint64_t parent, const struct stack_frame *frame) {
    return hash_word(parent, frame->identity) ?: 1;
}

uint64_t stack_key(const struct stack *stack, size_t depth) {
    uint64_t key = 0;
    for (size_t i = 0; i < depth; i++)
        key = key_on_top(key, &stack->frames[i]);
    return key;
}

/* The slot that holds the key, or a free one for it, or NULL. */
static _Atomic uint64_t *find_slot(uint64_t key) {
    for (uint64_t i = 0; i < SLOTS_TRIED; i++) {
        _Atomic uint64_t *slot = &session->memory.known_stacks[(key + i) % MEMORY_KNOWN_STACKS];
        uint64_t held = *slot;
        if (!held || held == key)
            return slot;
    }
    return NULL;
}

/* A key is entered after its frame is in the ring, so whoever finds it may refer to it. Two threads may both
 * send a frame, or take one slot; either way a frame is merely sent again. */
static __attribute__((noinline)) uint64_t send_frames(const struct stack *stack) {
    uint64_t key = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        struct memory_record record = {.kind = MEMORY_RECORD_NATIVE_FRAME, .frame.parent = key};
        key = record.frame.stack = key_on_top(key, &stack->frames[i]);
        _Atomic uint64_t *slot = find_slot(key);
        if (!slot)
            return 0;
        if (*slot == key)
            continue;
        if (i < stack->python_depth)
            stack_describe_python(&stack->frames[i], &record);
        else
            record.frame.address = (uintptr_t)stack->frames[i].place;
        if (!memory_send(&record))
            return 0;
        *slot = key;
    }
    return key;
}

uint64_t stack_send(const struct stack *stack) {
    uint64_t key = stack_key(stack, stack->depth);
    _Atomic uint64_t *slot = key ? find_slot(key) : NULL;
    return !slot ? 0 : *slot == key ? key : send_frames(stack);
}
