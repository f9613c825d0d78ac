/* Loads a process's zoom tables, which may be anyone's, or derives them. */

#include "base/cleanup.h"
#include "store/profile_internal.h"
#include "store/summary/steps/rows.h"
#include "store/zoom/builder.h"
#include "store/zoom/internal.h"

/* No page that a builder makes has more. */
#define MAX_PAGE_ROWS (1 << 18)

int index_damaged(const struct zoom_process *process, struct error *err) {
    error_set(err, "the zoom tables of process %zu do not fit its events; " FIX_DAMAGE, process->index);
    return profile_error(process->profile, err);
}

static bool add_track(struct zoom_process *process, const struct zoom_track_row *track) {
    struct tally *tracks = &process->sources[track_source(track->key.kind)].tracks;
    size_t count = tracks->rows.count;
    *TALLY_ROW(tracks, struct zoom_track_row, track->key) = *track;
    process->bytes += 2 * sizeof *track;
    return tracks->rows.count > count && count < ZOOM_MAX_TRACKS && track->rows <= ZOOM_MAX_DEPTH;
}

static bool add_page(struct zoom_process *process, const struct zoom_page_row *page) {
    struct indexed_source *source = &process->sources[page->source];
    if (page->kind == PAGE_BLOCK)
        *LIST_APPEND(&source->blocks) = *page;
    else
        *LIST_APPEND(&source->pages) = *page;
    process->bytes += sizeof *page;
    bool is_placed = page->kind == PAGE_BLOCK
                         ? page->first_block + 1 == source->blocks.count && page->blocks == 1
                         : (uint64_t)page->first_block + page->blocks <= source->blocks.count &&
                               (page->blocks || page->kind == PAGE_RARE);
    return is_placed && source->tracks.rows.count && page->first_slice >= 0 && page->slices >= 0 &&
           page->slices <= MAX_PAGE_ROWS && page->events >= 0 && page->events <= MAX_PAGE_ROWS;
}

static void mark_loaded(struct indexed_source *source) {
    source->held = must_calloc(source->blocks.count + source->pages.count, sizeof(struct held_page *));
    source->is_loaded = true;
}

int index_load_stored(struct zoom_process *process, struct error *err) {
    struct profile *profile = process->profile;
    for (enum table_id table = FIRST_ZOOM_TABLE; table < TABLE_COUNT; table++)
        if (!profile->manifest.processes.items[process->index].tables[table].listed)
            return 0;
    AUTO(source_index_free) struct source_index all = {0};
    if (cursor_load(profile, process->index, TABLE_ZOOM_TRACKS, &all.tracks, err) < 0 ||
        cursor_load(profile, process->index, TABLE_ZOOM_PAGES, &all.pages, err) < 0)
        return -1;
    if (profile_verify_parts(profile, process->index, TABLE_ZOOM_SLICES, err) < 0)
        return profile_error(profile, err);
    for (EACH_ROW(const struct zoom_track_row, track, &all.tracks))
        if (track->key.kind != TRACK_STEPS && !add_track(process, track))
            return index_damaged(process, err);
    for (EACH_ROW(const struct zoom_page_row, page, &all.pages))
        if (page->source != ZOOM_STEPS && !add_page(process, page))
            return index_damaged(process, err);
    for (enum zoom_source source = 0; source < ZOOM_STEPS; source++)
        mark_loaded(&process->sources[source]);
    process->is_stored = true;
    return 0;
}

int index_verify(struct zoom_process *process, enum zoom_source id, struct error *err) {
    struct indexed_source *source = &process->sources[id];
    if (!source->is_verified &&
        profile_verify_parts(process->profile, process->index, source_readers[id].table, err) < 0)
        return profile_error(process->profile, err);
    source->is_verified = true;
    return 0;
}

static int add_steps(struct zoom_process *process, struct builder *builder, struct error *err) {
    process->steps.count = 0;
    if (summary_load_table(process->profile, process->index, TABLE_STEP_SUMMARY, &process->steps, err) < 0)
        return -1;
    for (EACH_ROW(const struct step_summary_row, step, &process->steps))
        builder_add(builder, step, 0);
    process->bytes += process->steps.count * sizeof(struct step_summary_row);
    return 0;
}

static int add_events(struct zoom_process *process, enum zoom_source id, struct builder *builder,
                      struct error *err) {
    const struct source_reader *reader = &source_readers[id];
    if (!process->profile->places[process->index].tables[reader->table].parts)
        return 0;
    if (!zoom_texts(process, err) || index_verify(process, id, err) < 0)
        return -1;
    struct cursor_range all = {.rows = INT64_MAX, .columns = &reader->columns};
    struct cursor *cursor = cursor_open_range(process->profile, process->index, reader->table, &all);
    for (const void *row; (row = cursor_next(cursor));)
        builder_add(builder, row, cursor_part(cursor));
    return cursor_close(cursor, err);
}

static int derive(struct zoom_process *process, enum zoom_source id, struct error *err) {
    struct indexed_source *source = &process->sources[id];
    free(source->slices);
    FILE *slices = open_memstream(&source->slices, &source->slices_size);
    struct builder *builder = builder_start(id, &process->traits, slices);
    int status = id == ZOOM_STEPS ? add_steps(process, builder, err) : add_events(process, id, builder, err);
    AUTO(source_index_free) struct source_index index = builder_finish(builder);
    bool is_cut = ferror(slices);
    fclose(slices);
    if (status < 0)
        return -1;
    if (is_cut)
        return error_set(err, "there is too little memory for the zoom levels; `gputap import` stores them");
    for (EACH_ROW(const struct zoom_track_row, track, &index.tracks))
        add_track(process, track);
    for (EACH_ROW(const struct zoom_page_row, page, &index.pages))
        add_page(process, page);
    for (EACH_ROW(const struct zoom_name_row, name, &index.names))
        *(struct zoom_name_row *)row_list_append(&process->names, sizeof *name) = *name;
    process->bytes += source->slices_size + index.names.count * sizeof(struct zoom_name_row);
    source->is_derived = true;
    mark_loaded(source);
    return 0;
}

struct indexed_source *index_source(struct zoom_process *process, enum zoom_source source,
                                    struct error *err) {
    return process->sources[source].is_loaded || derive(process, source, err) == 0 ? &process->sources[source]
                                                                                   : NULL;
}

static int load_names(struct zoom_process *process, struct error *err) {
    process->names.count = 0;
    if (cursor_load(process->profile, process->index, TABLE_ZOOM_NAMES, &process->names, err) < 0)
        return -1;
    size_t kept = 0;
    for (EACH_ROW(const struct zoom_name_row, name, &process->names)) {
        if (name->source == ZOOM_STEPS)
            continue;
        if (name->track >= process->sources[name->source].tracks.rows.count)
            return index_damaged(process, err);
        ((struct zoom_name_row *)process->names.items)[kept++] = *name;
    }
    process->names.count = kept;
    process->bytes += kept * sizeof(struct zoom_name_row);
    return 0;
}

const struct row_list *zoom_names(struct zoom_process *process, struct error *err) {
    for (enum zoom_source source = 0; source < ZOOM_COUNTERS; source++)
        if (!index_source(process, source, err))
            return NULL;
    if (process->is_stored && !process->has_names && load_names(process, err) < 0)
        return NULL;
    process->has_names = true;
    return &process->names;
}
