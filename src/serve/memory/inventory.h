#pragma once

/* A process's memory history, with what the routes derive from it once. */

#include "serve/route.h"
#include "store/memory/steps.h"

/* The sites of lowest rank have colours of their own. */
#define COLOURED_SITES 10

/* Of the whole card, as its metrics give it. */
struct card_use {
    int64_t time_ns, bytes;
};

/* A site is a line that allocates, and is named by its rank in the heap. */
struct heap_inventory {
    const struct memory_heap *heap;
    const struct native_tree *stacks;
    bool has_times;
    int64_t shift_ns;   /* to the axis */
    uint32_t end, peak; /* moments */
    uint32_t opening;   /* that of the first request that ran out of memory, or else the peak */
    int64_t least_bytes;
    int64_t capacity_bytes; /* or UNKNOWN_NUMBER */
    uint32_t *site_of;      /* by block */
    LIST(uint32_t) sites;   /* the stack of each one's line, or 0 */
    struct memory_steps steps;
    LIST(struct card_use) card;
};

/* Of the process that was last asked for. */
struct memory_inventory {
    bool is_loaded;
    size_t process;
    struct names names;
    struct memory_history history;
    LIST(struct heap_inventory) heaps;
};

/* These give NULL on failure. The second is of the parameter `heap`. */
const struct memory_inventory *inventory_of_process(struct request *request, struct error *err);
const struct heap_inventory *inventory_of_heap(struct request *request, struct error *err);
void inventory_free(void *inventory);

/* A stored time on the axis, and back. */
static inline int64_t inventory_place(const struct heap_inventory *inventory, int64_t stored_ns) {
    return (int64_t)((uint64_t)stored_ns + (uint64_t)inventory->shift_ns);
}

static inline int64_t inventory_stored_ns(const struct heap_inventory *inventory, int64_t place) {
    return (int64_t)((uint64_t)place - (uint64_t)inventory->shift_ns);
}
