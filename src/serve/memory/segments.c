/* The allocator's segments at a moment, and a map of them: their blocks and gaps, end to end in order of
 * address. */

#include "serve/memory/routes.h"

#include <sys/param.h>

#define MAX_SEGMENTS 2000
/* What is less than this part of the map merges with its like neighbours. */
#define MAP_GRAINS 8192

struct piece {
    int64_t bytes, used_bytes, blocks;
    const struct memory_block *largest;
    int64_t segment; /* the first that begins in it, or NO_INDEX */
};

struct map {
    const struct heap_inventory *inventory;
    int64_t grain_bytes;
    struct piece open;
    json_t *pieces;
    struct intern_table sites;
};

struct usage {
    const struct memory_extent *segment;
    int64_t index, bytes, used_bytes, blocks, largest_free_bytes;
};

static void close_piece(struct map *map) {
    struct piece piece = map->open;
    if (!piece.bytes)
        return;
    int64_t block = piece.largest ? piece.largest - map->inventory->heap->blocks.items : NO_INDEX;
    if (piece.largest)
        intern_add(&map->sites, &map->inventory->site_of[block], sizeof(uint32_t), NULL);
    json_array_append_new(
        map->pieces,
        json_pack("[IIIooo]", piece.bytes, piece.used_bytes, piece.blocks, json_number_or_null(block),
                  piece.largest ? json_integer(map->inventory->site_of[block]) : json_null(),
                  json_number_or_null(piece.segment)));
    map->open = (struct piece){.segment = NO_INDEX};
}

/* A gap has no block. */
static void add_stretch(struct map *map, struct usage *usage, int64_t bytes,
                        const struct memory_block *block) {
    bool begins = !usage->bytes;
    usage->bytes += bytes;
    usage->used_bytes += block ? bytes : 0;
    usage->blocks += !!block;
    usage->largest_free_bytes = MAX(usage->largest_free_bytes, block ? 0 : bytes);
    if (!map || !bytes)
        return;
    if (bytes >= map->grain_bytes ||
        (begins && usage->segment->end - usage->segment->start >= (uint64_t)map->grain_bytes))
        close_piece(map);
    struct piece *piece = &map->open;
    piece->bytes += bytes;
    piece->used_bytes += block ? bytes : 0;
    piece->blocks += !!block;
    if (block && (!piece->largest || block->size > piece->largest->size))
        piece->largest = block;
    if (begins && piece->segment == NO_INDEX)
        piece->segment = usage->index;
    if (piece->bytes >= map->grain_bytes)
        close_piece(map);
}

/* Takes the segment's blocks from `*next` on. `map` may be NULL. */
static void walk_segment(struct usage *usage, const memory_extents *blocks, size_t *next, struct map *map) {
    uint64_t at = usage->segment->start, end = usage->segment->end;
    for (; *next < blocks->count && blocks->items[*next].start < end; ++*next) {
        const struct memory_extent *block = &blocks->items[*next];
        if (block->end <= at)
            continue;
        uint64_t start = MAX(block->start, at);
        add_stretch(map, usage, (int64_t)(start - at), NULL);
        at = MAX(start, MIN(block->end, end));
        add_stretch(map, usage, (int64_t)(at - start), block->block);
    }
    add_stretch(map, usage, (int64_t)(end - at), NULL);
}

static int compare_usages(const void *left, const void *right) {
    const struct usage *a = left, *b = right;
    return compare_numbers(b->bytes - b->used_bytes, a->bytes - a->used_bytes)
               ?: compare_numbers(a->index, b->index);
}

static json_t *usage_json(const struct usage *usage) {
    const struct memory_segment *segment = usage->segment->segment;
    return json_pack("{sI so so ss sb sb sI sI sI sI}", "segment", usage->index, "address",
                     address_json(usage->segment->start), "stream", address_json(segment->stream),
                     "size_class", labels_text(&memory_size_class_labels, segment->size_class), "is_private",
                     !!segment->pool, "is_expandable", segment->is_expandable, "bytes", usage->bytes,
                     "used_bytes", usage->used_bytes, "blocks", usage->blocks, "largest_free_bytes",
                     usage->largest_free_bytes);
}

static json_t *segments_json(const struct heap_inventory *inventory, const memory_extents *segments,
                             const memory_extents *blocks, int64_t chosen) {
    int64_t mapped_bytes = 0;
    for (size_t i = 0; i < segments->count; i++)
        if (chosen == NO_INDEX || chosen == (int64_t)i)
            mapped_bytes += (int64_t)(segments->items[i].end - segments->items[i].start);
    struct map map = {.inventory = inventory,
                      .grain_bytes = MAX(mapped_bytes / MAP_GRAINS, 1),
                      .open.segment = NO_INDEX,
                      .pieces = json_array()};
    AUTO_FREE struct usage *usages = must_calloc(segments->count, sizeof *usages);
    struct usage all = {0};
    int64_t empty_bytes = 0;
    for (size_t i = 0, next = 0; i < segments->count; i++) {
        struct usage *usage = &usages[i];
        *usage = (struct usage){.segment = &segments->items[i], .index = (int64_t)i};
        walk_segment(usage, blocks, &next, chosen == NO_INDEX || chosen == usage->index ? &map : NULL);
        all.bytes += usage->bytes;
        all.used_bytes += usage->used_bytes;
        if (!usage->segment->segment->pool)
            all.largest_free_bytes = MAX(all.largest_free_bytes, usage->largest_free_bytes);
        empty_bytes += usage->blocks ? 0 : usage->bytes;
    }
    close_piece(&map);
    rows_sort(usages, segments->count, sizeof *usages, compare_usages);
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(segments->count, MAX_SEGMENTS); i++)
        json_array_append_new(rows, usage_json(&usages[i]));
    return json_pack("{sI sI sI sI sI so so so}", "bytes", all.bytes, "used_bytes", all.used_bytes,
                     "empty_bytes", empty_bytes, "largest_free_bytes", all.largest_free_bytes, "count",
                     (json_int_t)segments->count, "rows", rows, "pieces", map.pieces, "sites",
                     sites_json(inventory, &map.sites));
}

json_t *segments_reply(struct request *request, const struct heap_inventory *inventory, struct error *err) {
    int64_t at = inventory->opening, chosen = NO_INDEX;
    if (request_integer(request, "at", 0, inventory->end, &at, err) < 0 ||
        request_integer(request, "segment", 0, INT32_MAX, &chosen, err) < 0)
        return NULL;
    memory_extents segments = memory_segments_at(inventory->heap, at),
                   blocks = memory_blocks_at(inventory->heap, at);
    /* A segment that another moment had leaves the whole map. */
    json_t *json =
        segments_json(inventory, &segments, &blocks, chosen < (int64_t)segments.count ? chosen : NO_INDEX);
    free(segments.items);
    free(blocks.items);
    return json;
}
