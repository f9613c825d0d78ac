#include "store/memory/replay.h"

#include "base/cleanup.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The caching allocator rounds every request up to a multiple of this. */
#define BLOCK_UNIT 512
/* One thread may take a segment while another reports a total, so a few totals may differ from the segments.
 */
#define MISSES_OF_NO_RACE 8

struct range {
    uint64_t start, end;
    size_t segment;
};

static uint32_t now(const struct replay *replay) {
    return replay->heap.levels.count - 1;
}

static void begin_moment(struct replay *replay, const struct memory_event_row *event) {
    *LIST_APPEND(&replay->heap.levels) =
        (struct memory_level){event->time_ns, 0, event->reserved_bytes ?: UNKNOWN_NUMBER};
    if (event->reserved_bytes && !replay->total_moment) {
        replay->total_moment = now(replay);
        replay->total_bytes = event->allocated_bytes;
    }
}

/* Early Kineto gives no addresses, and so a free is matched by its size. */
static uint32_t *find_latest(struct replay *replay, const struct memory_event_row *event) {
    uint64_t key[] = {event->address, event->address ? 0 : event->bytes};
    return TALLY_ROW(&replay->latest, uint32_t, key);
}

static struct memory_block *add_block(struct replay *replay, const struct memory_event_row *event,
                                      uint32_t *latest, uint32_t born) {
    *LIST_APPEND(&replay->below) = event->address ? 0 : *latest;
    struct memory_block *block = LIST_APPEND(&replay->heap.blocks);
    *latest = replay->heap.blocks.count;
    *block = (struct memory_block){
        .address = event->address,
        .bytes = event->requested_bytes ?: event->bytes,
        .size = event->bytes ?: roundup(event->requested_bytes, BLOCK_UNIT),
        .stream = event->stream,
        .born = born,
        .freed = MEMORY_NEVER,
        .stack_id = born ? event->stack_id : 0,
        .tid = born ? event->tid : 0,
    };
    return block;
}

static void take_block_event(struct replay *replay, const struct memory_event_row *event) {
    struct memory_heap *heap = &replay->heap;
    uint32_t *latest = find_latest(replay, event);
    if (event->action == MEMORY_ALLOC) {
        begin_moment(replay, event);
        if (*latest && event->address) {
            heap->blocks.items[*latest - 1].freed = now(replay);
            heap->unmatched++;
        }
        add_block(replay, event, latest, now(replay));
        return;
    }
    struct memory_block *block =
        *latest ? &heap->blocks.items[*latest - 1] : add_block(replay, event, latest, 0);
    block->is_pending = event->action == MEMORY_FREE_REQUESTED || event->action == MEMORY_HAS_PENDING_BLOCK;
    if (event->action == MEMORY_FREE) {
        begin_moment(replay, event);
        block->freed = now(replay);
        *latest = replay->below.items[*latest - 1];
    } else if (event->action != MEMORY_FREE_REQUESTED) {
        block->is_listed = true;
        block->size = event->bytes ?: block->size;
        block->stack_id = block->stack_id ?: event->stack_id;
    }
}

/* Ranges that overlap are equal. */
static int compare_ranges(const void *left, const void *right) {
    const struct range *a = left, *b = right;
    return (a->start >= b->end) - (b->start >= a->end);
}

static void plant(void **tree, struct range range) {
    struct range *copy = must_calloc(1, sizeof *copy);
    *copy = range;
    if (!tsearch(copy, tree, compare_ranges))
        free(copy);
}

static void add_segment(struct replay *replay, struct memory_segment segment, uint64_t start, uint64_t end) {
    if (start >= end)
        return;
    segment.address = start;
    segment.bytes = (int64_t)(end - start);
    *LIST_APPEND(&replay->heap.segments) = segment;
    if (segment.freed == MEMORY_NEVER)
        plant(&replay->ranges, (struct range){start, end, replay->heap.segments.count - 1});
}

static int compare_starts(const void *left, const void *right) {
    const struct range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* Takes what lies within `whole` out of the tree, in order. Segments that reach beyond it are cut. */
static struct row_list take_ranges(struct replay *replay, struct range whole) {
    struct row_list taken = {0};
    for (struct range **node; (node = tfind(&whole, &replay->ranges, compare_ranges));) {
        AUTO_FREE struct range *found = *node;
        tdelete(found, &replay->ranges, compare_ranges);
        struct range part = {MAX(found->start, whole.start), MIN(found->end, whole.end), found->segment};
        struct memory_segment *segment = &replay->heap.segments.items[found->segment], before = *segment;
        segment->address = part.start;
        segment->bytes = (int64_t)(part.end - part.start);
        add_segment(replay, before, found->start, part.start);
        add_segment(replay, before, part.end, found->end);
        *(struct range *)row_list_append(&taken, sizeof part) = part;
    }
    rows_sort(taken.items, taken.count, sizeof whole, compare_starts);
    return taken;
}

static struct memory_segment segment_of(const struct memory_event_row *event, uint32_t born, uint32_t freed) {
    return (struct memory_segment){
        .stream = event->stream,
        .born = born,
        .freed = freed,
        .stack_id = freed == MEMORY_NEVER ? event->stack_id : 0,
        .pool = event->pool,
        .size_class = event->size_class,
        .is_expandable = event->action == MEMORY_SEGMENT_MAP || event->action == MEMORY_SEGMENT_UNMAP ||
                         event->action == MEMORY_HAS_MAPPING,
    };
}

/* What is freed, and was never seen to begin, is older than the recording. */
static void take_segment_event(struct replay *replay, const struct memory_event_row *event,
                               struct range whole) {
    begin_moment(replay, event);
    bool begins = event->action == MEMORY_SEGMENT_ALLOC || event->action == MEMORY_SEGMENT_MAP;
    struct memory_segment segment =
        begins ? segment_of(event, now(replay), MEMORY_NEVER) : segment_of(event, 0, now(replay));
    struct row_list taken = take_ranges(replay, whole);
    for (EACH_ROW(const struct range, part, &taken)) {
        replay->heap.segments.items[part->segment].freed = now(replay);
        replay->heap.unmatched += begins;
        if (!begins) {
            add_segment(replay, segment, whole.start, part->start);
            whole.start = part->end;
        }
    }
    add_segment(replay, segment, whole.start, whole.end);
    free(taken.items);
}

static void list_segment(struct replay *replay, const struct memory_event_row *event, struct range whole) {
    struct memory_segment older = segment_of(event, 0, MEMORY_NEVER);
    older.is_listed = true;
    struct row_list taken = take_ranges(replay, whole);
    for (EACH_ROW(const struct range, part, &taken)) {
        struct memory_segment *segment = &replay->heap.segments.items[part->segment];
        segment->pool = event->pool;
        segment->size_class = event->size_class;
        segment->is_listed = true;
        plant(&replay->ranges, *part);
        add_segment(replay, older, whole.start, part->start);
        whole.start = part->end;
    }
    add_segment(replay, older, whole.start, whole.end);
    free(taken.items);
}

/* Each listing of a range would visit all its parts, so only the first counts. */
static void take_range_event(struct replay *replay, const struct memory_event_row *event) {
    struct range whole = {event->address, event->address + event->bytes, 0};
    if (whole.start >= whole.end)
        return;
    if (event->action < MEMORY_HAS_BLOCK) {
        take_segment_event(replay, event, whole);
    } else if (!tfind(&whole, &replay->listings, compare_ranges)) {
        plant(&replay->listings, whole);
        list_segment(replay, event, whole);
    }
}

static int64_t bound(int64_t bytes) {
    return MAX(0, MIN(bytes, MAX_MEMORY_BYTES));
}

void replay_add(struct replay *replay, const struct memory_event_row *row) {
    struct memory_heap *heap = &replay->heap;
    struct memory_event_row event = *row;
    event.action = labels_known(&memory_action_labels, row->action);
    event.bytes = bound(row->bytes);
    event.requested_bytes = bound(row->requested_bytes);
    event.allocated_bytes = bound(row->allocated_bytes);
    event.reserved_bytes = bound(row->reserved_bytes);
    if (!heap->levels.count)
        *LIST_APPEND(&heap->levels) = (struct memory_level){event.time_ns, 0, UNKNOWN_NUMBER};
    heap->end_ns = event.time_ns;
    heap->actions[event.action]++;
    switch (event.action) {
    case MEMORY_ALLOC:
    case MEMORY_FREE_REQUESTED:
    case MEMORY_FREE:
    case MEMORY_HAS_BLOCK:
    case MEMORY_HAS_PENDING_BLOCK:
        take_block_event(replay, &event);
        break;
    case MEMORY_SEGMENT_ALLOC:
    case MEMORY_SEGMENT_FREE:
    case MEMORY_SEGMENT_MAP:
    case MEMORY_SEGMENT_UNMAP:
    case MEMORY_HAS_SEGMENT:
    case MEMORY_HAS_MAPPING:
        take_range_event(replay, &event);
        break;
    case MEMORY_OOM:
    case MEMORY_RETRY:
        begin_moment(replay, &event);
        *LIST_APPEND(&heap->failures) = (struct memory_failure){event, now(replay)};
        break;
    case MEMORY_HAS_NO_MORE:
        begin_moment(replay, &event);
        replay->listed_at = now(replay);
        break;
    default:
        break;
    }
}

/* What a complete listing lacks was freed unseen. */
#define END_UNLISTED(replay, list)                                                                 \
    LIST_EACH (item, list)                                                                         \
        if (item->freed == MEMORY_NEVER && !item->is_listed && item->born < (replay)->listed_at) { \
            item->freed = (replay)->listed_at;                                                     \
            (replay)->heap.unmatched++;                                                            \
        }

static void add_remainder(struct replay *replay) {
    int64_t rest = replay->total_bytes;
    LIST_EACH (block, &replay->heap.blocks)
        rest -= MEMORY_EXISTS(block, replay->total_moment) ? block->size : 0;
    if (rest > 0)
        *LIST_APPEND(&replay->heap.blocks) =
            (struct memory_block){.bytes = rest, .size = rest, .freed = MEMORY_NEVER, .is_remainder = true};
}

/* The others are in order already. */
static void put_older_blocks_first(struct memory_heap *heap) {
    struct row_list older = {0};
    size_t next = heap->blocks.count, size = sizeof *heap->blocks.items;
    for (size_t i = next; i-- > 0;) {
        if (heap->blocks.items[i].born)
            heap->blocks.items[--next] = heap->blocks.items[i];
        else
            memcpy(row_list_append(&older, size), &heap->blocks.items[i], size);
    }
    for (EACH_ROW(const struct memory_block, block, &older))
        heap->blocks.items[--next] = *block;
    free(older.items);
}

static void sum_live_bytes(struct memory_heap *heap) {
    struct memory_level *levels = heap->levels.items;
    LIST_EACH (block, &heap->blocks) {
        levels[block->born].live_bytes += block->bytes;
        if (block->freed != MEMORY_NEVER)
            levels[block->freed].live_bytes -= block->bytes;
    }
    for (size_t i = 1; i < heap->levels.count; i++)
        levels[i].live_bytes += levels[i - 1].live_bytes;
}

/* A capture learns of segments from the driver, whose calls may go unseen. The allocator's own totals show
 * that, and then this changes nothing. */
static bool sum_segments(struct memory_heap *heap) {
    AUTO_FREE int64_t *sums = must_calloc(heap->levels.count, sizeof *sums);
    LIST_EACH (segment, &heap->segments) {
        sums[segment->born] += segment->bytes;
        if (segment->freed != MEMORY_NEVER)
            sums[segment->freed] -= segment->bytes;
    }
    size_t totals = 0, last_misses = 0;
    for (size_t i = 1; i < heap->levels.count; i++) {
        sums[i] += sums[i - 1];
        int64_t total = heap->levels.items[i].reserved_bytes;
        totals += total >= 0;
        last_misses = total < 0 ? last_misses : total == sums[i] ? 0 : last_misses + 1;
    }
    if (totals && last_misses >= MIN(totals, MISSES_OF_NO_RACE))
        return false;
    for (size_t i = 0; i < heap->levels.count; i++)
        heap->levels.items[i].reserved_bytes = sums[i];
    return true;
}

/* The first total also stands for the time before it. */
static void spread_totals(struct memory_heap *heap, uint32_t first) {
    int64_t last = heap->levels.items[first].reserved_bytes;
    LIST_EACH (level, &heap->levels)
        last = level->reserved_bytes = level->reserved_bytes < 0 ? last : level->reserved_bytes;
}

void replay_finish(struct replay *replay) {
    struct memory_heap *heap = &replay->heap;
    END_UNLISTED(replay, &heap->blocks)
    END_UNLISTED(replay, &heap->segments)
    heap->knows_baseline = replay->listed_at || replay->total_moment;
    add_remainder(replay);
    put_older_blocks_first(heap);
    sum_live_bytes(heap);
    bool lists_segments = replay->listed_at && heap->space == MEMORY_ALLOCATOR;
    if (lists_segments && !sum_segments(heap)) {
        lists_segments = false;
        heap->segments.count = 0;
        heap->actions[MEMORY_HAS_NO_MORE] = 0;
    }
    if (!lists_segments)
        spread_totals(heap, replay->total_moment);
    tally_free(&replay->latest);
    free(replay->below.items);
    tdestroy(replay->ranges, free);
    tdestroy(replay->listings, free);
}
