/* Reads pages and blocks, and keeps those that were used last. */

#include "base/cores.h"
#include "store/summary/steps/rows.h"
#include "store/zoom/internal.h"
#include "store/zoom/layout.h"

#include <stdlib.h>
#include <string.h>

#define MAX_PAGE_BYTES (256 << 20)
#define MAX_READERS 4
#define MAX_PAGES_AHEAD 16

static size_t size_of(const struct held_page *page) {
    return sizeof *page + page->events.count * sizeof *page->events.items +
           page->slices.count * sizeof *page->slices.items;
}

static struct held_page **slot_of(const struct zoom_process *process, const struct zoom_page_row *row) {
    const struct indexed_source *source = &process->sources[row->source];
    return source->held +
           (row->kind == PAGE_BLOCK ? row->first_block : source->blocks.count + (row - source->pages.items));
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

/* The part of reading a page that changes what the process holds. NULL on failure. */
static struct held_page *begin_page(struct zoom_process *process, const struct zoom_page_row *row,
                                    struct error *err) {
    const struct zoom_slice_row *open = NULL;
    bool is_block = row->kind == PAGE_BLOCK;
    if (is_block && row->source != ZOOM_STEPS &&
        (!zoom_texts(process, err) || index_verify(process, row->source, err) < 0))
        return NULL;
    if (is_block && pages_read_open(process, row, &open, err) < 0)
        return NULL;
    struct held_page *page = must_calloc(1, sizeof *page);
    *page = (struct held_page){.process = process, .slot = slot_of(process, row)};
    if (!is_block)
        return page;
    event_list *events = &page->events;
    events->capacity = row->slices + row->events * (row->source == ZOOM_GPU_EVENTS ? 2 : 1);
    events->items = must_resize(NULL, events->capacity, sizeof *events->items);
    for (int64_t i = 0; i < row->slices; i++)
        events->items[events->count++] = event_of_slice(&open[i]);
    return page;
}

/* Several threads may fill different pages. */
static int fill_page(struct held_page *page, const struct zoom_page_row *row, struct error *err) {
    struct zoom_process *process = page->process;
    if (row->kind != PAGE_BLOCK)
        return read_slices(process, row, &page->slices, err);
    struct layout layout = {.source = row->source,
                            .traits = &process->traits,
                            .tracks = &process->sources[row->source].tracks,
                            .events = page->events,
                            .open = row->slices};
    int status = add_rows(process, row, &layout, err);
    layout_place(&layout);
    page->events = layout.events;
    page->open = layout.open;
    page->own = layout.own;
    return status;
}

static const struct held_page *keep_page(struct held_page *page) {
    struct zoom *zoom = page->process->zoom;
    for (struct held_page *old = TAILQ_FIRST(&zoom->pages), *next; zoom->page_bytes > MAX_PAGE_BYTES;
         old = next) {
        next = TAILQ_NEXT(old, link);
        pages_drop(old);
    }
    TAILQ_INSERT_TAIL(&zoom->pages, page, link);
    zoom->page_bytes += size_of(page);
    return *page->slot = page;
}

const struct held_page *pages_read(struct zoom_process *process, const struct zoom_page_row *row,
                                   struct error *err) {
    struct held_page *page = *slot_of(process, row);
    if (page) {
        TAILQ_REMOVE(&process->zoom->pages, page, link);
        TAILQ_INSERT_TAIL(&process->zoom->pages, page, link);
        return page;
    }
    if (!(page = begin_page(process, row, err)))
        return NULL;
    if (fill_page(page, row, err) == 0)
        return keep_page(page);
    free_page(page);
    return NULL;
}

struct reading {
    const struct zoom_page_row *rows[MAX_PAGES_AHEAD];
    struct held_page *pages[MAX_PAGES_AHEAD];
    size_t count;
};

/* One that fails does not stop the others. */
static int fill_ahead(void *context, size_t index, struct error *err) {
    struct reading *reading = context;
    if (fill_page(reading->pages[index], reading->rows[index], err) < 0) {
        free_page(reading->pages[index]);
        reading->pages[index] = NULL;
    }
    return 0;
}

void pages_read_ahead(struct zoom_process *process, const page_choice *rows) {
    struct reading reading = {0};
    struct error ignored;
    LIST_EACH (row, rows) {
        if (*slot_of(process, *row) || reading.count == MAX_PAGES_AHEAD)
            continue;
        reading.rows[reading.count] = *row;
        if (!(reading.pages[reading.count] = begin_page(process, *row, &ignored)))
            break;
        reading.count++;
    }
    run_on_cores(MAX_READERS, reading.count, fill_ahead, &reading, &ignored);
    for (size_t i = 0; i < reading.count; i++)
        if (reading.pages[i])
            keep_page(reading.pages[i]);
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
