/* What a heap holds at one moment, and how its cache is cut up. */

#include "store/memory/history.h"

#include <stdlib.h>
#include <sys/param.h>

static int compare_extents(const void *left, const void *right) {
    const struct memory_extent *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

memory_extents memory_blocks_at(const struct memory_heap *heap, uint32_t moment) {
    memory_extents all = {0};
    LIST_EACH (block, &heap->blocks)
        if (heap->segments.count && MEMORY_EXISTS(block, moment))
            *LIST_APPEND(&all) =
                (struct memory_extent){block->address, block->address + block->size, block, NULL};
    rows_sort(all.items, all.count, sizeof *all.items, compare_extents);
    return all;
}

memory_extents memory_segments_at(const struct memory_heap *heap, uint32_t moment) {
    memory_extents all = {0};
    LIST_EACH (segment, &heap->segments)
        if (MEMORY_EXISTS(segment, moment))
            *LIST_APPEND(&all) =
                (struct memory_extent){segment->address, segment->address + segment->bytes, NULL, segment};
    rows_sort(all.items, all.count, sizeof *all.items, compare_extents);
    size_t kept = 0;
    LIST_EACH (next, &all) {
        struct memory_extent *last = kept ? &all.items[kept - 1] : NULL;
        if (last && last->end == next->start && last->segment->is_expandable &&
            next->segment->is_expandable && last->segment->stream == next->segment->stream)
            last->end = next->end;
        else
            all.items[kept++] = *next;
    }
    all.count = kept;
    return all;
}

/* Takes the blocks of one segment, from `*next` on. */
static void measure_segment(const struct memory_extent *segment, const memory_extents *blocks, size_t *next,
                            struct memory_moment_row *row, struct row_list *pinning) {
    const struct memory_block *smallest = NULL;
    int64_t free_bytes = 0, largest = 0;
    for (uint64_t at = segment->start; at < segment->end;) {
        bool has_block = *next < blocks->count && blocks->items[*next].start < segment->end;
        const struct memory_extent *block = has_block ? &blocks->items[(*next)++] : NULL;
        uint64_t gap_end = block ? MAX(block->start, at) : segment->end;
        free_bytes += (int64_t)(gap_end - at);
        largest = MAX(largest, (int64_t)(gap_end - at));
        at = block ? MAX(block->end, gap_end) : gap_end;
        if (block && block->start >= segment->start && (!smallest || block->block->size < smallest->size))
            smallest = block->block;
    }
    if (segment->segment->pool) {
        row->private_free_bytes += free_bytes;
        return;
    }
    row->largest_free_bytes = MAX(row->largest_free_bytes, largest);
    /* The free pages of an expandable segment can be given back. */
    if (!smallest || !free_bytes || segment->segment->is_expandable)
        return;
    row->split_free_bytes += free_bytes;
    if (pinning)
        *(struct memory_holder_row *)row_list_append(pinning, sizeof(struct memory_holder_row)) =
            (struct memory_holder_row){.bytes = free_bytes, .blocks = 1, .stack_id = smallest->stack_id};
}

struct memory_moment_row memory_account(const struct memory_heap *heap, uint32_t moment,
                                        struct row_list *pinning) {
    const struct memory_level *level = &heap->levels.items[moment];
    struct memory_moment_row row = {.time_ns = level->time_ns,
                                    .live_bytes = level->live_bytes,
                                    .reserved_bytes = level->reserved_bytes,
                                    .device = heap->device,
                                    .space = heap->space};
    row.step = row.request_bytes = row.device_free_bytes = UNKNOWN_NUMBER;
    bool is_last = moment + 1 == heap->levels.count;
    LIST_EACH (block, &heap->blocks) {
        if (!MEMORY_EXISTS(block, moment))
            continue;
        bool is_pending = is_last && block->is_pending;
        row.blocks += !block->is_remainder;
        *(is_pending ? &row.pending_bytes : &row.allocated_bytes) += block->size;
        row.requested_bytes += is_pending ? 0 : block->bytes;
    }
    row.free_bytes = row.reserved_bytes < 0
                         ? UNKNOWN_NUMBER
                         : MAX(0, row.reserved_bytes - row.allocated_bytes - row.pending_bytes);
    if (heap->actions[MEMORY_HAS_NO_MORE] && heap->space == MEMORY_ALLOCATOR) {
        memory_extents segments = memory_segments_at(heap, moment), blocks = memory_blocks_at(heap, moment);
        row.segments = (int64_t)segments.count;
        size_t next = 0;
        LIST_EACH (segment, &segments)
            measure_segment(segment, &blocks, &next, &row, pinning);
        free(segments.items);
        free(blocks.items);
    } else {
        row.segments = row.private_free_bytes = row.split_free_bytes = row.largest_free_bytes =
            UNKNOWN_NUMBER;
        row.requested_bytes = UNKNOWN_NUMBER;
    }
    return row;
}
