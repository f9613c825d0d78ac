#include "probe/hook.h"

#include "probe/libraries.h"

#include <stdatomic.h>
#include <sys/mman.h>

#define PAGE_BYTES ((uintptr_t)4096)

struct hook {
    void **slot;
    void *_Atomic original;
    hook_handler *handler;
};

static struct hook hooks[HOOK_CAPACITY];
static int hook_count;

extern char hook_thunks[] __attribute__((visibility("hidden")));

typedef uint64_t any_function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, double, double,
                              struct hook_stack_words);

uint64_t hook_dispatch(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, double x,
                       double y, double number, struct hook_stack_words stack);

/* `stack` is whatever follows the return address: the job's further arguments, or its caller's frame. */
uint64_t hook_dispatch(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, double x,
                       double y, double number, struct hook_stack_words stack) {
    struct hook *hook = &hooks[(int)number];
    return hook->handler(&(struct hook_call){hook->original, {a, b, c, d, e, f}, {x, y}, &stack});
}

uint64_t hook_forward(const struct hook_call *call) {
    const uint64_t *w = call->words;
    return ((any_function *)call->function)(w[0], w[1], w[2], w[3], w[4], w[5], call->floats[0],
                                            call->floats[1], *call->stack);
}

static void *thunk_of(const struct hook *hook) {
    return hook_thunks + (hook - hooks) * HOOK_THUNK_SIZE;
}

static bool swap_pointer(void **slot, enum memory_kind kind, void *expected, void *replacement) {
    void *page = (char *)slot - (uintptr_t)slot % PAGE_BYTES;
    if (kind == MEMORY_RELOCATED && mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE) < 0)
        return false;
    bool swapped = atomic_compare_exchange_strong((void *_Atomic *)slot, &expected, replacement);
    if (kind == MEMORY_RELOCATED)
        mprotect(page, PAGE_BYTES, PROT_READ);
    return swapped;
}

static bool holds_pointers(enum memory_kind kind) {
    return kind == MEMORY_DATA || kind == MEMORY_RELOCATED;
}

bool hook_install(void **slot, hook_handler *handler) {
    struct hook *hook = hooks;
    while (hook < hooks + hook_count && hook->slot != slot)
        hook++;
    if (hook == hooks + HOOK_CAPACITY)
        return false;
    void *original = *slot;
    if (original == thunk_of(hook))
        return true;
    if (hook == hooks + hook_count) {
        hook->slot = slot;
        hook->handler = handler;
        hook_count++;
    }
    hook->original = original;
    enum memory_kind kind = libraries_memory_kind(slot);
    return holds_pointers(kind) && swap_pointer(slot, kind, original, thunk_of(hook));
}

void hook_remove_all(void) {
    for (struct hook *hook = hooks; hook < hooks + hook_count; hook++) {
        /* Its library may have been unloaded since. */
        enum memory_kind kind = libraries_memory_kind(hook->slot);
        if (holds_pointers(kind) && *hook->slot == thunk_of(hook))
            swap_pointer(hook->slot, kind, thunk_of(hook), hook->original);
    }
}
