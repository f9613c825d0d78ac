/* Answers a viewport from the coarsest pages that are fine enough. */

#include "base/cleanup.h"
#include "store/zoom/internal.h"

#include <string.h>
#include <sys/param.h>

#define BUCKETS_PER_COLUMN 16

/* Pages that cover all blocks once, the last first. A page comes after those that it covers, so walking
 * backwards meets the widest first. */
static page_choice choose_pages(const struct indexed_source *source, uint32_t level) {
    page_choice chosen = {0};
    size_t blocks_left = source->blocks.count;
    for (size_t i = source->pages.count; i--;) {
        const struct zoom_page_row *page = &source->pages.items[i];
        size_t end = (size_t)page->first_block + page->blocks;
        if (page->kind != PAGE_LEVEL || page->level > level || end > blocks_left)
            continue;
        while (blocks_left > end)
            *LIST_APPEND(&chosen) = &source->blocks.items[--blocks_left];
        *LIST_APPEND(&chosen) = page;
        blocks_left = page->first_block;
    }
    while (blocks_left)
        *LIST_APPEND(&chosen) = &source->blocks.items[--blocks_left];
    return chosen;
}

static inline bool is_wanted(const struct zoom_view *view, uint32_t track, int64_t start_ns, int64_t end_ns) {
    return view->wanted[track] && start_ns < view->to_ns &&
           (end_ns >= view->from_ns || view->source == ZOOM_COUNTERS);
}

static void merge_slices(const struct zoom_view *view, const struct zoom_slice_row *slices, size_t count,
                         struct slice_merger *merger) {
    for (size_t i = 0; i < count; i++)
        if (is_wanted(view, slices[i].track, slices[i].start_ns, slices[i].start_ns + slices[i].duration_ns))
            slice_merger_add(merger, &slices[i]);
}

static void merge_page(const struct zoom_view *view, const struct held_page *page,
                       struct slice_merger *merger) {
    for (size_t i = page->open; i < page->events.count; i++) {
        const struct zoom_event *event = &page->events.items[i];
        if (is_wanted(view, event->track, event->start_ns, event->end_ns))
            slice_merger_add_events(merger, view->source, event, 1);
    }
    merge_slices(view, page->slices.items, page->slices.count, merger);
}

/* What starts in the bucket before may reach into the view. */
static struct zoom_view widen(struct zoom_view view, uint32_t level) {
    __int128 bucket_ns = (__int128)1 << level;
    view.from_ns = zoom_clamp_ns(((view.from_ns >> level) - 1) * bucket_ns);
    view.to_ns = zoom_clamp_ns((((view.to_ns - 1) >> level) + 1) * bucket_ns);
    return view;
}

/* Appends the pages with events that start in the view, by time. Returns the block whose open events are all
 * the earlier ones that reach into it, or NULL if the source has none. */
static const struct zoom_page_row *find_pages(const struct indexed_source *source,
                                              const struct zoom_view *view, uint32_t level,
                                              page_choice *found) {
    page_choice chosen = choose_pages(source, level);
    size_t left = chosen.count;
    while (left > 1 && chosen.items[left - 1]->last_start_ns < view->from_ns)
        left--;
    const struct zoom_page_row *first =
        left ? &source->blocks.items[chosen.items[left - 1]->first_block] : NULL;
    while (left--)
        if (chosen.items[left]->first_start_ns < view->to_ns)
            *LIST_APPEND(found) = chosen.items[left];
    free(chosen.items);
    return first;
}

void zoom_read_ahead(struct zoom_process *process, const struct zoom_view views[ZOOM_SOURCES],
                     uint32_t level) {
    page_choice pages = {0};
    for (enum zoom_source id = 0; id < ZOOM_SOURCES; id++) {
        struct zoom_view wide = widen(views[id], level);
        if (wide.wanted)
            find_pages(&process->sources[id], &wide, level, &pages);
    }
    pages_read_ahead(process, &pages);
    free(pages.items);
}

int zoom_merge(struct zoom_process *process, const struct zoom_view *view, struct slice_merger *merger,
               struct error *err) {
    const struct indexed_source *source = index_source(process, view->source, err);
    if (!source)
        return -1;
    struct zoom_view wide = widen(*view, merger->level);
    page_choice pages = {0};
    const struct zoom_page_row *first = find_pages(source, &wide, merger->level, &pages);
    const struct zoom_slice_row *open;
    int status = first ? pages_read_open(process, first, &open, err) : 0;
    if (first && status == 0)
        merge_slices(&wide, open, first->slices, merger);
    for (size_t i = 0; status == 0 && i < pages.count; i++) {
        const struct held_page *page = pages_read(process, pages.items[i], err);
        if (page)
            merge_page(&wide, page, merger);
        else
            status = -1;
    }
    free(pages.items);
    return status;
}

/* Shares a slice's busy time among the columns that it touches. */
static void spread(const struct zoom_slice_row *slice, int64_t from_ns, int64_t column_ns, size_t columns,
                   int64_t *busy_ns) {
    __int128 start_ns = (__int128)slice->start_ns - from_ns, end_ns = start_ns + slice->duration_ns;
    for (__int128 i = MAX(start_ns, 0) / column_ns;
         slice->duration_ns && i < columns && i * column_ns < end_ns; i++)
        busy_ns[i] +=
            (int64_t)((MIN(end_ns, (i + 1) * column_ns) - start_ns) * slice->busy_ns / slice->duration_ns -
                      (MAX(start_ns, i * column_ns) - start_ns) * slice->busy_ns / slice->duration_ns);
}

int zoom_gpu_busy(struct zoom *zoom, size_t index, int64_t from_ns, int64_t column_ns, size_t columns,
                  int64_t *busy_ns, struct error *err) {
    memset(busy_ns, 0, columns * sizeof *busy_ns);
    struct zoom_process *process = zoom_process(zoom, index, err);
    const struct tally *tracks = process ? zoom_tracks(process, ZOOM_GPU_EVENTS, err) : NULL;
    if (!tracks || column_ns <= 0)
        return tracks ? 0 : -1;
    AUTO_FREE bool *wanted = must_calloc(tracks->rows.count, sizeof *wanted);
    wanted[ALL_GPU_TRACK] = true;
    AUTO(slice_merger_free) struct slice_merger merger = {0};
    while (column_ns / BUCKETS_PER_COLUMN >> merger.level > 1)
        merger.level++;
    struct zoom_view view = {ZOOM_GPU_EVENTS, wanted, zoom_clamp_ns(from_ns),
                             zoom_clamp_ns(from_ns + (__int128)column_ns * columns)};
    if (zoom_merge(process, &view, &merger, err) < 0)
        return -1;
    LIST_EACH (rows, &merger.tracks)
        LIST_EACH (row, rows)
            LIST_EACH (slice, row)
                spread(slice, from_ns, column_ns, columns, busy_ns);
    return 0;
}
