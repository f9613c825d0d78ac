#include "probe/memory/driver.h"

#include "base/clock.h"
#include "probe/memory/allocator.h"
#include "probe/memory/stacks.h"
#include "store/memory/settings.h"

#include <errno.h>
#include <sys/param.h>

/* Unwinding for pooled calls may take one part in this many of the time, and this much at once. */
#define UNWINDING_SHARE 50
#define UNWINDING_BURST_NS (20 * MILLISECOND_NS)

static bool is_announced;
static _Atomic int64_t unwinding_paid_until_ns;

void memory_driver_announce(void) {
    if (!is_announced && session->orders.wanted[PROBE_SOURCE_MEMORY]) {
        is_announced = true;
        memory_send_setting(MEMORY_SETTING_SEES_DRIVER, "True");
    }
}

bool memory_driver_is_announced(void) {
    return is_announced;
}

void memory_driver_forget(void) {
    is_announced = false;
}

static bool may_unwind(const struct memory_record *record) {
    return !(record->flags & MEMORY_FLAG_POOLED) ||
           (record->kind != MEMORY_RECORD_FREE &&
            unwinding_paid_until_ns < record->event.time_ns + UNWINDING_SHARE * UNWINDING_BURST_NS);
}

/* The place of the outermost frame of the caching allocator, or the stack's depth. */
static size_t find_allocator(const struct stack *stack) {
    size_t place = stack->python_depth;
    while (place < stack->depth && !allocator_has_code_at((uintptr_t)stack->frames[place].place))
        place++;
    return place;
}

void memory_driver_report(struct memory_record record) {
    int saved_errno = errno;
    bool records_allocator = allocator_is_recorded(); /* first, so that no time precedes its beginning */
    int64_t now_ns = record.event.time_ns = clock_now_ns();
    record.inner_tid = thread_id();
    struct stack stack;
    stack_take_python(&stack);
    bool is_pooled = record.flags & MEMORY_FLAG_POOLED;
    if (may_unwind(&record)) {
        stack_add_native(&stack);
        if (is_pooled)
            unwinding_paid_until_ns =
                MAX(unwinding_paid_until_ns, now_ns) + UNWINDING_SHARE * (clock_now_ns() - now_ns);
    }
    size_t allocator = is_pooled || record.flags & MEMORY_FLAG_PINNED ? stack.depth : find_allocator(&stack);
    if (allocator < stack.depth) {
        record.flags |= MEMORY_FLAG_FOR_ALLOCATOR;
        record.event.caller_stack = stack_key(&stack, allocator);
        /* As that of the block which it is for. */
        stack.depth = stack.python_depth ?: allocator;
    }
    /* Until then, its segments are left to the listing. */
    if (!(record.flags & MEMORY_FLAG_FOR_ALLOCATOR) || records_allocator) {
        record.event.stack = stack_send(&stack);
        memory_send(&record);
    }
    errno = saved_errno;
}
