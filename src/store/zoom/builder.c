#include "store/zoom/builder.h"

#include "base/cleanup.h"
#include "store/parquet_writer.h"
#include "store/zoom/census.h"
#include "store/zoom/layout.h"

#include <sys/param.h>

/* A block is a row group, but for events that start together, which it keeps together up to this many. */
#define MAX_TIES 4096
/* A page spans at most so many buckets and over half as many, so a viewport takes only a few of any tier. */
#define PAGE_BUCKETS 1024
/* One with many rows gets half the buckets, which keeps the tables small beside the events. */
#define CROWDED_PAGE_SLICES 4096
#define MAX_PAGE_SLICES 32768
#define PAGE_CHILDREN 2
#define MAX_TIERS 24
#define OPEN_PAGE_SLICES 8192

/* A page in the making. */
struct draft_page {
    struct zoom_page_row row;
    slice_list slices;
    size_t children;
    size_t cost; /* the rows that a reader would take without it */
};

struct builder {
    struct layout layout;
    struct tally tracks;
    struct census census;
    FILE *out;
    struct source_index index;
    struct row_place next, block_start;
    int64_t last_time_ns, ties;
    uint32_t blocks;
    bool wants_cut;
    struct draft_page tiers[MAX_TIERS], open;
};

struct builder *builder_start(enum zoom_source source, const struct name_traits *traits, FILE *slices) {
    struct builder *builder = must_calloc(1, sizeof *builder);
    builder->layout =
        (struct layout){.source = source, .traits = traits, .tracks = &builder->tracks, .adds_tracks = true};
    builder->census.source = source;
    builder->out = slices;
    return builder;
}

static void add_page(struct builder *builder, const struct zoom_page_row *row) {
    *(struct zoom_page_row *)row_list_append(&builder->index.pages, sizeof *row) = *row;
}

static void write_page(struct builder *builder, struct zoom_page_row row, const slice_list *slices) {
    row.source = builder->layout.source;
    row.first_slice = builder->index.slices;
    builder->index.slices += row.slices = (int64_t)slices->count;
    if (slices->count) {
        fwrite(slices->items, sizeof *slices->items, slices->count, builder->out);
        add_page(builder, &row);
    }
}

static void write_open_page(struct builder *builder) {
    struct draft_page *open = &builder->open;
    open->row.kind = PAGE_OPEN;
    open->row.blocks = builder->blocks - open->row.first_block;
    write_page(builder, open->row, &open->slices);
    open->row.first_block = builder->blocks;
    open->slices.count = 0;
}

static int64_t count_buckets(const struct zoom_page_row *row, uint32_t level) {
    return (row->last_start_ns - row->first_start_ns) >> level;
}

static uint32_t level_of(const struct zoom_page_row *row) {
    uint32_t level = row->level;
    while (count_buckets(row, level) >= PAGE_BUCKETS)
        level++;
    return level;
}

static void merge_slices(struct draft_page *page, uint32_t level) {
    struct slice_merger merger = {.level = page->row.level = level};
    LIST_EACH (slice, &page->slices)
        slice_merger_add(&merger, slice);
    page->slices.count = 0;
    slice_merger_finish(&merger, &page->slices);
}

/* Its slices are merged to its level. Stores it if that spares a reader a third, and hands it to its parent.
 */
static void close_page(struct builder *builder, struct draft_page *page, struct draft_page *parent) {
    if (page->slices.count > CROWDED_PAGE_SLICES &&
        count_buckets(&page->row, page->row.level) >= PAGE_BUCKETS / 2)
        merge_slices(page, page->row.level + 1);
    while (page->slices.count > MAX_PAGE_SLICES && page->row.level < ZOOM_MAX_LEVEL)
        merge_slices(page, page->row.level + 1);
    if (page->slices.count <= MIN(page->cost / 3 * 2, MAX_PAGE_SLICES)) {
        write_page(builder, page->row, &page->slices);
        page->cost = page->slices.count;
    }
    if (!parent->children++) {
        parent->row = page->row;

    } else {
        parent->row.blocks += page->row.blocks;
        parent->row.level = MAX(parent->row.level, page->row.level);
        parent->row.first_start_ns = MIN(parent->row.first_start_ns, page->row.first_start_ns);
        parent->row.last_start_ns = MAX(parent->row.last_start_ns, page->row.last_start_ns);
        parent->row.end_ns = MAX(parent->row.end_ns, page->row.end_ns);
    }
    parent->cost += page->cost;
    LIST_EACH (slice, &page->slices)
        *LIST_APPEND(&parent->slices) = *slice;
    free(page->slices.items);
    *page = (struct draft_page){0};
}

static void close_tiers(struct builder *builder, size_t least_children) {
    for (struct draft_page *page = builder->tiers; page + 1 < builder->tiers + MAX_TIERS; page++)
        if (page->children >= least_children) {
            if (page->children > 1)
                merge_slices(page, level_of(&page->row));
            close_page(builder, page, page + 1);
        }
}

static void measure(struct zoom_page_row *block, struct zoom_track_row *track,
                    const struct zoom_event *event) {
    block->first_start_ns = MIN(block->first_start_ns, event->start_ns);
    block->last_start_ns = MAX(block->last_start_ns, event->start_ns);
    block->end_ns = MAX(block->end_ns, event->end_ns);
    bool is_first = !track->events++;
    track->start_ns = is_first ? event->start_ns : MIN(track->start_ns, event->start_ns);
    track->end_ns = is_first ? event->end_ns : MAX(track->end_ns, event->end_ns);
    track->rows = MAX(track->rows, MIN(event->depth + 1, ZOOM_MAX_DEPTH));
    if (block->source == ZOOM_COUNTERS) {
        track->min = is_first ? event->value : MIN(track->min, event->value);
        track->max = is_first ? event->value : MAX(track->max, event->value);
    } else if (event->link) {
        block->low_link = block->low_link ? MIN(block->low_link, event->link) : event->link;
        block->high_link = MAX(block->high_link, event->link);
    }
}

static void close_block(struct builder *builder) {
    struct layout *layout = &builder->layout;
    layout_place(layout);
    if (!layout->own)
        return;
    const struct zoom_event *events = layout->events.items + layout->open;
    size_t count = layout->events.count - layout->open;
    struct zoom_page_row block = {
        .first_start_ns = INT64_MAX,
        .last_start_ns = INT64_MIN,
        .end_ns = INT64_MIN,
        .source = layout->source,
        .kind = PAGE_BLOCK,
        .first_block = builder->blocks++,
        .blocks = 1,
        .place = builder->block_start,
        .events = builder->next.row - builder->block_start.row,
        .hidden_events = layout->hidden,
        .first_slice = (int64_t)builder->open.slices.count,
        .slices = (int64_t)layout->open,
    };
    for (size_t i = 0; i < count; i++)
        measure(&block, (struct zoom_track_row *)builder->tracks.rows.items + events[i].track, &events[i]);
    census_add(&builder->census, events, layout->own);

    struct draft_page page = {
        .row = {block.first_start_ns, block.last_start_ns, block.end_ns, .source = block.source,
                .kind = PAGE_LEVEL, .first_block = block.first_block, .blocks = 1},
        /* Even a short block costs a look at its whole table, for the checksum. */
        .cost = MAX(layout->own, 4 * (size_t)PAGE_BUCKETS),
    };
    for (size_t i = 0; i < layout->open; i++)
        *LIST_APPEND(&builder->open.slices) = slice_of_event(layout->source, &layout->events.items[i]);
    add_page(builder, &block);
    if (builder->open.slices.count >= OPEN_PAGE_SLICES)
        write_open_page(builder);
    struct slice_merger merger = {.level = page.row.level = level_of(&page.row)};
    slice_merger_add_events(&merger, layout->source, events, count);
    slice_merger_finish(&merger, &page.slices);
    close_page(builder, &page, &builder->tiers[0]);
    close_tiers(builder, PAGE_CHILDREN);
    layout_next_block(layout);
}

void builder_add(struct builder *builder, const void *row, uint32_t part) {
    struct row_place *next = &builder->next;
    int64_t time_ns = *(const int64_t *)row;
    builder->ties = next->row && time_ns == builder->last_time_ns ? builder->ties + 1 : 0;
    builder->last_time_ns = time_ns;
    next->part_row = part == next->part ? next->part_row : 0;
    next->part = part;
    builder->wants_cut |= next->part_row % PARQUET_GROUP_ROWS == 0;
    if (builder->wants_cut && (!builder->ties || builder->ties >= MAX_TIES)) {
        close_block(builder);
        builder->block_start = *next;
        builder->wants_cut = false;
    }
    layout_add(&builder->layout, row, next->row++);
    next->part_row++;
}

struct source_index builder_finish(struct builder *builder) {
    close_block(builder);
    close_tiers(builder, 1);
    write_open_page(builder);
    slice_list rare = {0};
    census_finish(&builder->census, &builder->tracks.rows, &rare, &builder->index.names);
    write_page(builder, (struct zoom_page_row){.kind = PAGE_RARE}, &rare);
    struct source_index index = builder->index;
    index.tracks = tally_take_rows(&builder->tracks);
    free(rare.items);
    free(builder->open.slices.items);
    free(builder->tiers[MAX_TIERS - 1].slices.items);
    free(builder->layout.events.items);
    free(builder);
    return index;
}

void source_index_free(struct source_index *index) {
    free(index->tracks.items);
    free(index->names.items);
    free(index->pages.items);
    *index = (struct source_index){0};
}
