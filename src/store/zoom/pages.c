/* Reads pages and blocks, and keeps those that were used last. */

#include "store/summary/steps/rows.h"
#include "store/zoom/internal.h"
#include "store/zoom/layout.h"

#include <stdlib.h>
#include <string.h>

#define MAX_PAGE_BYTES (256 << 20)

static size_t size_of(const struct held_page *page) {
    return sizeof *page + page->events.count * sizeof *page->events.items +
           page->slices.count * sizeof *page->slices.items;
}

static void free_page(struct held_page *page) {
    free(page->events.items);
    free(page->slices.items);
    free(page);
}

void pages_drop(struct held_page *page) {
    struct zoom *zoom = page->process->zoom;
    TAILQ_REMOVE(&zoom->pages, page, link);
    zoom->page_bytes -= size_of(page);
    *page->slot = NULL;
    free_page(page);
}

static bool is_sound(const struct zoom_slice_row *slice, const struct indexed_source *source) {
    return slice->track < source->tracks.rows.count && slice->depth < ZOOM_MAX_DEPTH &&
           slice->class < WORK_CLASSES && slice->start_ns == zoom_clamp_ns(slice->start_ns) &&
           slice->duration_ns >= 0 && slice->duration_ns <= ZOOM_MAX_NS - slice->start_ns;
}

static int read_slices(struct zoom_process *process, const struct zoom_page_row *page, slice_list *slices,
                       struct error *err) {
    const struct indexed_source *source = &process->sources[page->source];
    if (!page->slices)
        return 0;
    slices->items = must_resize(NULL, slices->capacity = page->slices, sizeof *slices->items);
    if (source->is_derived) {
        slices->count = page->slices;
        memcpy(slices->items, source->slices + page->first_slice * sizeof *slices->items,
               slices->count * sizeof *slices->items);
        return 0;
    }
    struct cursor_range range = {.first = {.part = page->first_slice / ZOOM_PART_SLICES,
                                           .part_row = page->first_slice % ZOOM_PART_SLICES},
                                 .rows = page->slices};
    struct cursor *cursor = cursor_open_range(process->profile, process->index, TABLE_ZOOM_SLICES, &range);
    for (const struct zoom_slice_row *slice; (slice = cursor_next(cursor)) && is_sound(slice, source);)
        slices->items[slices->count++] = *slice;
    if (cursor_close(cursor, err) < 0)
        return -1;
    return slices->count == (size_t)page->slices ? 0 : index_damaged(process, err);
}

static int add_rows(struct zoom_process *process, const struct zoom_page_row *block, struct layout *layout,
                    struct error *err) {
    int64_t number = block->place.row, end = number + block->events;
    if (block->source == ZOOM_STEPS) {
        for (; number < end; number++)
            layout_add(layout, (const struct step_summary_row *)process->steps.items + number, number);
        return 0;
    }
    if (!zoom_texts(process, err) || index_verify(process, block->source, err) < 0)
        return -1;
    const struct source_reader *reader = &source_readers[block->source];
    struct cursor_range range = {block->place, block->events, &reader->columns};
    struct cursor *cursor = cursor_open_range(process->profile, process->index, reader->table, &range);
    for (const void *row; (row = cursor_next(cursor));)
        layout_add(layout, row, number++);
    if (cursor_close(cursor, err) < 0)
        return -1;
    return number == end ? 0 : index_damaged(process, err);
}

int pages_read_open(struct zoom_process *process, const struct zoom_page_row *block,
                    const struct zoom_slice_row **slices_ret, struct error *err) {
    *slices_ret = NULL;
    if (!block->slices)
        return 0;
    LIST_EACH (row, &process->sources[block->source].pages) {
        if (row->kind != PAGE_OPEN || block->first_block - row->first_block >= row->blocks ||
            block->first_slice > row->slices - block->slices)
            continue;
        const struct held_page *page = pages_read(process, row, err);
        *slices_ret = page ? page->slices.items + block->first_slice : NULL;
        return page ? 0 : -1;
    }
    index_damaged(process, err);
    return -1;
}

static int read_events(struct zoom_process *process, const struct zoom_page_row *block,
                       struct held_page *page, struct error *err) {
    const struct zoom_slice_row *open;
    if (pages_read_open(process, block, &open, err) < 0)
        return -1;
    struct layout layout = {.source = block->source,
                            .traits = &process->traits,
                            .tracks = &process->sources[block->source].tracks,
                            .open = block->slices};
    layout.events.capacity = layout.open + block->events * (block->source == ZOOM_GPU_EVENTS ? 2 : 1);
    layout.events.items = must_resize(NULL, layout.events.capacity, sizeof *layout.events.items);
    for (int64_t i = 0; i < block->slices; i++)
        layout.events.items[layout.events.count++] = event_of_slice(&open[i]);
    int status = add_rows(process, block, &layout, err);
    layout_place(&layout);
    page->events = layout.events;
    page->open = layout.open;
    page->own = layout.own;
    return status;
}

const struct held_page *pages_read(struct zoom_process *process, const struct zoom_page_row *row,
                                   struct error *err) {
    struct zoom *zoom = process->zoom;
    struct indexed_source *source = &process->sources[row->source];
    struct held_page **slot =
        source->held +
        (row->kind == PAGE_BLOCK ? row->first_block : source->blocks.count + (row - source->pages.items));
    if (*slot) {
        TAILQ_REMOVE(&zoom->pages, *slot, link);
        TAILQ_INSERT_TAIL(&zoom->pages, *slot, link);
        return *slot;
    }
    for (struct held_page *old = TAILQ_FIRST(&zoom->pages), *next; zoom->page_bytes > MAX_PAGE_BYTES;
         old = next) {
        next = TAILQ_NEXT(old, link);
        pages_drop(old);
    }
    struct held_page *page = must_calloc(1, sizeof *page);
    *page = (struct held_page){.process = process, .slot = slot};
    if ((row->kind == PAGE_BLOCK ? read_events(process, row, page, err)
                                 : read_slices(process, row, &page->slices, err)) < 0) {
        free_page(page);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&zoom->pages, page, link);
    zoom->page_bytes += size_of(page);
    return *slot = page;
}

int zoom_read_block(struct zoom_process *process, const struct zoom_page_row *row,
                    struct zoom_block *block_ret, struct error *err) {
    const struct held_page *page = pages_read(process, row, err);
    if (!page)
        return -1;
    const struct zoom_event *own = page->events.items + page->open;
    *block_ret = (struct zoom_block){page->events.items, own, own + page->own};
    return 0;
}

const slice_list *zoom_rare_events(struct zoom_process *process, enum zoom_source id, struct error *err) {
    static const slice_list none;
    const struct indexed_source *source = index_source(process, id, err);
    const struct zoom_page_row *last =
        source && source->pages.count ? &source->pages.items[source->pages.count - 1] : NULL;
    if (!last || last->kind != PAGE_RARE)
        return source ? &none : NULL;
    const struct held_page *page = pages_read(process, last, err);
    return page ? &page->slices : NULL;
}

/* Returns how many of the numbers it found in the block, or -1. */
static int64_t copy_rows(struct zoom_process *process, const struct zoom_page_row *block,
                         const int64_t *numbers, size_t count, char *rows, struct error *err) {
    enum table_id table = source_readers[block->source].table;
    size_t size = schema[table].row_size, wanted = 1, copied = 0;
    if (block->source == ZOOM_STEPS) {
        memcpy(rows, (const char *)process->steps.items + *numbers * size, size);
        return 1;
    }
    while (wanted < count && numbers[wanted] > numbers[wanted - 1] && block_holds(block, numbers[wanted]))
        wanted++;
    struct cursor_range range = {.first = block->place, .rows = numbers[wanted - 1] - block->place.row + 1};
    struct cursor *cursor = cursor_open_range(process->profile, process->index, table, &range);
    int64_t number = block->place.row;
    for (const void *row; (row = cursor_next(cursor));)
        if (number++ == numbers[copied])
            memcpy(rows + copied++ * size, row, size);
    if (cursor_close(cursor, err) < 0)
        return -1;
    return copied ? (int64_t)copied : index_damaged(process, err);
}

int zoom_read_rows(struct zoom_process *process, enum zoom_source id, const int64_t *numbers, size_t count,
                   void *rows_ret, struct error *err) {
    const struct indexed_source *source = index_source(process, id, err);
    if (!source || index_verify(process, id, err) < 0)
        return -1;
    size_t size = schema[source_readers[id].table].row_size;
    for (size_t done = 0; done < count;) {
        size_t block = 0;
        while (block < source->blocks.count && !block_holds(&source->blocks.items[block], numbers[done]))
            block++;
        if (block == source->blocks.count)
            return index_damaged(process, err);
        int64_t copied = copy_rows(process, &source->blocks.items[block], numbers + done, count - done,
                                   (char *)rows_ret + done * size, err);
        if (copied < 0)
            return -1;
        done += copied;
    }
    return 0;
}
