/* Blocked time by place. */

#include "base/cleanup.h"
#include "report/cpu/view.h"

#include <string.h>

/* Equal texts of one process are one pointer. */
struct place_key {
    const char *call, *caller, *user_function, *user_file;
    int32_t user_line;
    uint32_t tid; /* 0 for all threads together */
};

static bool is_in_system_library(const struct native_node *node) {
    static const char *const libraries[] = {"/libc.so", "/libc-2", "/libpthread", "/libstdc++", "/ld-musl"};
    for (size_t i = 0; i < COUNT_OF(libraries) && node->row.kind == NATIVE_FRAME_CODE && node->code.file; i++)
        if (strstr(node->code.file, libraries[i]))
            return true;
    return false;
}

static struct cpu_wait_place find_place(const struct native_node *leaf) {
    if (!leaf)
        return (struct cpu_wait_place){0};
    /* The outermost function of those libraries that has a name; else the system call. */
    struct cpu_wait_place place = {.call = leaf, .caller = leaf->parent, .user_line = leaf->user};
    for (; place.caller && is_in_system_library(place.caller); place.caller = place.caller->parent)
        if (native_node_has_name(place.caller))
            place.call = place.caller;
    const struct native_node *named = place.caller;
    while (named && !native_node_has_name(named))
        named = named->parent;
    place.caller = named ?: place.caller;
    return place;
}

static struct cpu_wait_place *add_to_place(struct tally *places, const struct cpu_wait_place *place,
                                           const struct cpu_summary_row *stack, uint32_t tid) {
    struct code_line user = place->user_line ? place->user_line->code : (struct code_line){0};
    struct place_key key = {place->call ? place->call->code.function : NULL,
                            place->caller ? place->caller->code.function : NULL,
                            user.function,
                            user.file,
                            user.line,
                            tid};
    struct cpu_wait_place *sum = TALLY_ROW(places, struct cpu_wait_place, key);
    if (!sum->blocked_ns)
        *sum = *place;
    sum->blocked_ns += stack->blocked_ns;
    sum->estimated_ns += stack->estimated_ns;
    sum->waits += stack->waits;
    sum->tid = stack->tid;
    return sum;
}

static int compare_places(const void *left, const void *right) {
    const struct cpu_wait_place *a = left, *b = right;
    return compare_numbers(b->blocked_ns, a->blocked_ns) ?: compare_numbers(a->tid, b->tid);
}

void cpu_view_add_waits(struct cpu_view *view, const struct row_list *stacks) {
    AUTO(tally_free) struct tally by_thread = {0};
    struct tally overall = {0};
    for (EACH_ROW(const struct cpu_summary_row, stack, stacks)) {
        struct cpu_thread *thread = cpu_view_thread(view, stack->tid);
        if (!thread || stack->blocked_ns <= 0)
            continue;
        struct cpu_wait_place place = find_place(native_tree_find(&view->tree, stack->stack_id));
        struct cpu_wait_place *own = add_to_place(&by_thread, &place, stack, stack->tid);
        if (!thread->is_idle)
            add_to_place(&overall, &place, stack, 0)->threads += !own->threads;
        own->threads = 1;
        if (own->blocked_ns > thread->usual_wait.blocked_ns)
            thread->usual_wait = *own;
    }
    view->waits = tally_take_rows(&overall);
    rows_sort(view->waits.items, view->waits.count, sizeof(struct cpu_wait_place), compare_places);
}
