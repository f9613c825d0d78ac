/* What grows from step to step, once the job has warmed up. */

#include "store/memory/growth.h"

#include <stdlib.h>
#include <sys/param.h>

#define PARTS 3
#define WARM_UP_DIVISOR 4
/* One to warm up, and one for each part. */
#define MIN_STEPS (1 + PARTS)
/* A leak that begins late, or is one growing tensor, has less to show for itself, and so must be larger. */
#define MIN_DOUBTFUL_BYTES (INT64_C(16) << 20)
#define MIN_LATE_STEPS 12
#define LATE_FACTOR 4
#define MIN_EXTENSIONS 8
/* Extending a tensor takes the old one and the new. Where the peak rises far more, the inputs are growing. */
#define EXTENSION_PEAK_FACTOR 2
/* The allocator leaves so much of a block unsplit. */
#define BLOCK_SLACK (INT64_C(1) << 20)

/* Steps are places in `bounds`. */
struct window {
    size_t first, end;
    uint32_t edges[PARTS + 1]; /* moments */
    uint32_t horizon;          /* what is freed later than this counts as never freed */
};

struct stack_growth {
    uint32_t stack_id;
    int64_t bytes[PARTS], blocks; /* how they changed */
    int64_t older_freed[PARTS];   /* of blocks from before the recording */
    bool allocates;               /* in the window */
    bool frees_old;               /* it freed a block that had lasted several steps */
    bool keeps[PARTS];            /* a block that was born then, and never freed */
    /* Of its blocks in the window that outlast their step: */
    int64_t lasting, later_bytes;
    bool shrinks, is_extended;
};

static void place_edges(struct window *window, const struct memory_steps *steps) {
    for (size_t i = 0; i <= PARTS; i++)
        window->edges[i] =
            steps->bounds.items[window->first + (window->end - window->first) * i / PARTS].moment;
}

/* A job that ran out of memory may have dropped everything afterwards. */
static struct window choose_window(const struct memory_heap *heap, const struct memory_steps *steps) {
    struct window window = {.end = steps->bounds.count - 1, .horizon = heap->levels.count - 1};
    LIST_EACH (failure, &heap->failures) {
        size_t passed = memory_steps_passed(steps, failure->moment);
        if (failure->event.action == MEMORY_OOM && passed > MIN_STEPS) {
            window.end = passed - 1;
            window.horizon = failure->moment;
            break;
        }
    }
    /* A cache that has had to be given up may have filled the card early on. */
    window.first = heap->actions[MEMORY_RETRY] ? 1 : MAX(1, window.end / WARM_UP_DIVISOR);
    place_edges(&window, steps);
    return window;
}

/* The part in which a moment begins; PARTS for one outside the window. */
static size_t part_of(const struct window *window, uint32_t moment) {
    size_t part = 0;
    while (part < PARTS && !(window->edges[part] < moment && moment <= window->edges[part + 1]))
        part++;
    return part;
}

struct live_range {
    int64_t lowest, highest;
};

static struct live_range range_of(const struct memory_heap *heap, const struct window *window, size_t part) {
    struct live_range range = {INT64_MAX, 0};
    for (uint32_t moment = window->edges[part]; moment <= window->edges[part + 1]; moment++) {
        range.lowest = MIN(range.lowest, heap->levels.items[moment].live_bytes);
        range.highest = MAX(range.highest, heap->levels.items[moment].live_bytes);
    }
    return range;
}

static int64_t total_growth(const struct stack_growth *stack) {
    int64_t bytes = 0;
    for (size_t part = 0; part < PARTS; part++)
        bytes += stack->bytes[part];
    return bytes;
}

/* As by `all = torch.cat([all, new])`. Outside training, that is how a request's KV cache grows. */
static bool extends_a_tensor(const struct stack_growth *stack, int64_t peak_rise) {
    return !stack->blocks && stack->lasting >= MIN_EXTENSIONS && !stack->shrinks &&
           total_growth(stack) >= MAX(MIN_DOUBTFUL_BYTES, peak_rise / EXTENSION_PEAK_FACTOR);
}

/* A queue or a request's state holds blocks for many steps too, but frees the oldest first. So where a stack
 * frees old blocks, only those that it passed over count as kept: hence the walk from the latest back. */
static struct row_list follow_stacks(const struct memory_heap *heap, const struct memory_steps *steps,
                                     const struct window *window) {
    struct tally stacks = {0};
    for (size_t i = heap->blocks.count; i-- > 0;) {
        const struct memory_block *block = &heap->blocks.items[i];
        struct stack_growth *stack = TALLY_ROW(&stacks, struct stack_growth, block->stack_id);
        size_t born = part_of(window, block->born), freed = part_of(window, block->freed);
        stack->stack_id = block->stack_id;
        stack->blocks += (born < PARTS) - (freed < PARTS);
        if (born < PARTS)
            stack->bytes[born] += block->bytes;
        stack->allocates |= born < PARTS;
        if (freed < PARTS) {
            stack->bytes[freed] -= block->bytes;
            stack->older_freed[freed] += block->born ? 0 : block->bytes;
        }
        if (steps->trains && born < PARTS &&
            memory_steps_passed(steps, block->freed) > memory_steps_passed(steps, block->born)) {
            stack->shrinks |= stack->lasting++ && block->bytes > stack->later_bytes + BLOCK_SLACK;
            stack->later_bytes = block->bytes;
        }
        if (block->freed > window->horizon) {
            if (born < PARTS && !block->is_pending)
                stack->keeps[born] = true;
        } else if (block->born && !stack->frees_old &&
                   memory_steps_passed(steps, block->freed) >= memory_steps_passed(steps, block->born) + 2) {
            stack->frees_old = true;
            stack->keeps[0] = stack->keeps[1] = false;
        }
    }
    int64_t peak_rise = range_of(heap, window, PARTS - 1).highest - range_of(heap, window, 0).highest;
    for (EACH_ROW(struct stack_growth, stack, &stacks.rows))
        stack->is_extended = extends_a_tensor(stack, peak_rise);
    return tally_take_rows(&stacks);
}

static bool leaks(const struct stack_growth *stack) {
    for (size_t part = 0; part < PARTS; part++)
        if (!(stack->keeps[part] || stack->is_extended) || stack->bytes[part] <= 0)
            return false;
    return stack->bytes[PARTS - 1] >= stack->bytes[0] / 2;
}

static int64_t total_leak(const struct row_list *stacks) {
    int64_t bytes = 0;
    for (EACH_ROW(const struct stack_growth, stack, stacks))
        bytes += leaks(stack) ? total_growth(stack) : 0;
    return bytes;
}

/* Narrows the window to its last part, if that alone has a leak. */
static void prefer_late_leak(const struct memory_heap *heap, const struct memory_steps *steps,
                             struct window *window, struct row_list *stacks) {
    struct window late = *window;
    int64_t all_steps = (int64_t)(window->end - window->first), late_steps = all_steps / PARTS;
    if (late_steps < MIN_LATE_STEPS || steps->ends_in_evaluation)
        return;
    late.first = late.end - (size_t)late_steps;
    place_edges(&late, steps);
    struct row_list late_stacks = follow_stacks(heap, steps, &late);
    int64_t bytes = total_leak(&late_stacks);
    if (bytes < MIN_DOUBTFUL_BYTES || bytes / late_steps / LATE_FACTOR <= total_leak(stacks) / all_steps) {
        free(late_stacks.items);
        return;
    }
    free(stacks->items);
    *stacks = late_stacks;
    *window = late;
}

static void measure_stacks(const struct row_list *stacks, struct memory_summary_row *summary,
                           const struct holder_table *holders, uint32_t moment_id) {
    struct tally grown = {0}, leaked = {0};
    int64_t given_up[PARTS] = {0};
    for (EACH_ROW(const struct stack_growth, stack, stacks)) {
        int64_t bytes = total_growth(stack);
        for (size_t part = 0; part < PARTS; part++)
            given_up[part] += stack->allocates ? stack->older_freed[part] : -stack->bytes[part];
        if (bytes)
            holders_add(&grown, stack->stack_id, bytes, stack->blocks);
        if (leaks(stack)) {
            holders_add(&leaked, stack->stack_id, bytes, stack->blocks);
            summary->leaked_bytes += bytes;
        }
    }
    summary->replaced_bytes = PARTS * MIN(given_up[0], MIN(given_up[1], given_up[2]));
    holders_store(holders, &grown, moment_id, MEASURE_GROWTH);
    holders_store(holders, &leaked, moment_id, MEASURE_LEAKED);
}

/* From the first part to the last, and scaled to the whole window. */
static int64_t measure_floor(const struct memory_heap *heap, const struct window *window) {
    int64_t steps = (int64_t)(window->end - window->first), between = steps * (PARTS - 1) / PARTS;
    return (range_of(heap, window, PARTS - 1).lowest - range_of(heap, window, 0).lowest) / between * steps;
}

/* A new segment is for the block that comes next. */
static void measure_peaks(const struct memory_heap *heap, const struct memory_steps *steps,
                          const struct window *window, struct memory_summary_row *summary,
                          struct tally *reserving) {
    int64_t peak = 0, reserved = 0;
    size_t next_block = 0;
    for (uint32_t moment = 0; moment <= window->horizon; moment++) {
        const struct memory_level *level = &heap->levels.items[moment];
        bool counts = moment > window->edges[0];
        int64_t rise = level->reserved_bytes - reserved;
        summary->peak_growth_bytes += counts ? MAX(0, level->live_bytes - peak) : 0;
        peak = MAX(peak, level->live_bytes);
        reserved = MAX(reserved, level->reserved_bytes);
        if (!counts || rise <= 0)
            continue;
        int64_t step = steps->first + (int64_t)memory_steps_passed(steps, moment) - 1;
        summary->reserved_growth_bytes += rise;
        summary->reserving_steps += step != summary->last_reserving_step;
        summary->last_reserving_step = step;
        while (next_block < heap->blocks.count && heap->blocks.items[next_block].born < moment)
            next_block++;
        holders_add(reserving, next_block < heap->blocks.count ? heap->blocks.items[next_block].stack_id : 0,
                    rise, 1);
    }
}

void memory_measure_growth(const struct memory_heap *heap, const struct memory_steps *steps,
                           struct memory_summary_row *summary, const struct holder_table *holders,
                           uint32_t moment_id) {
    summary->last_reserving_step = UNKNOWN_NUMBER;
    if (steps->bounds.count < 3)
        return;
    struct window window = choose_window(heap, steps);
    struct row_list stacks = follow_stacks(heap, steps, &window);
    prefer_late_leak(heap, steps, &window, &stacks);
    summary->first_step = steps->first + (int64_t)window.first;
    summary->steps = (int64_t)(window.end - window.first);
    summary->window_ns = steps->bounds.items[window.end].time_ns - steps->bounds.items[window.first].time_ns;
    summary->growth_bytes =
        heap->levels.items[window.edges[PARTS]].live_bytes - heap->levels.items[window.edges[0]].live_bytes;
    summary->floor_growth_bytes =
        summary->steps < PARTS ? summary->growth_bytes : measure_floor(heap, &window);
    measure_stacks(&stacks, summary, holders, moment_id);
    free(stacks.items);
    struct tally reserving = {0};
    measure_peaks(heap, steps, &window, summary, &reserving);
    holders_store(holders, &reserving, moment_id, MEASURE_RESERVING);
}
