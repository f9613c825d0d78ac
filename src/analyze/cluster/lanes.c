/* Reads every process's collectives, on the clock that its host states, and sorts them into lanes. */

#include "analyze/cluster/matching.h"

#include "base/cleanup.h"
#include "store/summary/survey.h"

#include <string.h>
#include <sys/param.h>

struct loader {
    struct matching *matching;
    const struct manifest *manifest;
    struct intern_table kinds;
    __int128 origin_ns;
    /* Of the process being read. */
    uint32_t process;
    const struct names *names;
    struct tally texts_by_name; /* uint32_t */
    struct intern_table lanes;
    size_t first_lane;
};

static uint32_t text_id(struct loader *loader, uint32_t name) {
    if (!name)
        return 0;
    uint32_t *id = TALLY_ROW(&loader->texts_by_name, uint32_t, name);
    if (!*id) {
        const char *text = names_text(loader->names, name);
        *id = intern_add(&loader->matching->cluster->texts, text, strlen(text), NULL);
    }
    return *id;
}

static uint32_t lane_of(struct loader *loader, const struct collective_event_row *row, int64_t world_size) {
    struct matching *matching = loader->matching;
    struct group_key key = {
        .world_size = world_size,
        .name = text_id(loader, row->group),
        .ranks = text_id(loader, row->group_ranks),
        .size = row->group_size,
        .on_host = row->on_host,
        .point_to_point = is_point_to_point(row->operation),
    };
    /* PyTorch gives each group, and each pair that sends and receives, a stream of its own. */
    uint32_t place[] = {intern_add(&matching->keys, &key, sizeof key, NULL), row->device,
                        key_names_members(&key) ? 0 : row->stream};
    bool is_new;
    uint32_t id = intern_add(&loader->lanes, place, sizeof place, &is_new);
    if (is_new)
        *LIST_APPEND(&matching->lanes) = (struct lane){.process = loader->process, .key = place[0]};
    return loader->first_lane + id - 1;
}

/* A send and its receive count differently. */
static bool has_sequence(const struct collective_event_row *row) {
    return row->sequence && (row->group || row->group_ranks) && !is_point_to_point(row->operation) &&
           row->operation != COLLECTIVE_SEND_RECV;
}

static uint32_t kind_of(struct loader *loader, const struct collective_event_row *row, int64_t bytes) {
    int64_t kind[] = {
        is_point_to_point(row->operation) ? COLLECTIVE_SEND : row->operation,
        row->operation == COLLECTIVE_UNKNOWN ? text_id(loader, row->name) : 0,
        has_sequence(row) ? row->sequence : 0,
        !has_sequence(row) && operation_traits(row->operation).equal_sizes ? bytes : 0,
    };
    return intern_add(&loader->kinds, kind, sizeof kind, NULL);
}

static void add_rows(struct loader *loader, const struct row_list *rows) {
    const struct manifest *manifest = loader->manifest;
    struct matching *matching = loader->matching;
    const struct process_info *process = &manifest->processes.items[loader->process];
    __int128 offset_ns = process_clock_offset_ns(manifest, process);
    for (EACH_ROW(const struct collective_event_row, row, rows)) {
        if (row->end_ns < row->start_ns)
            continue;
        if (!matching->cluster->arrivals.count)
            loader->origin_ns = offset_ns + row->end_ns;
        struct arrival arrival = {
            .start_ns = row->start_ns,
            .duration_ns = clamp_time((__int128)row->end_ns - row->start_ns),
            .aligned_end_ns = clamp_time(offset_ns + row->end_ns - loader->origin_ns),
            .exposed_ns = clamp_time(MAX(0, MIN(row->exposed_ns, (__int128)row->end_ns - row->start_ns))),
            .stack_id = row->stack_id,
            .on_host = row->on_host,
            .in_bytes = MAX(row->in_bytes, 0),
            .out_bytes = MAX(row->out_bytes, 0),
            .kind = kind_of(loader, row, row->in_bytes),
            .sizeless_kind = kind_of(loader, row, 0),
            .process = loader->process,
            .lane = lane_of(loader, row, process->world_size),
            .collective = NO_COLLECTIVE,
            .operation = row->operation,
            .has_sequence = has_sequence(row),
        };
        matching->lanes.items[arrival.lane].count++;
        *LIST_APPEND(&matching->cluster->arrivals) = arrival;
    }
}

static bool needs_names(const struct summary *summary) {
    for (EACH_ROW(const struct collective_event_row, row, &summary->tables[TABLE_COLLECTIVE_EVENTS]))
        if (row->group || row->group_ranks || row->operation == COLLECTIVE_UNKNOWN)
            return true;
    return false;
}

static int compare_arrivals(const void *left, const void *right) {
    const struct arrival *a = left, *b = right;
    return a->lane != b->lane ? compare_numbers(a->lane, b->lane)
                              : compare_numbers(a->aligned_end_ns, b->aligned_end_ns);
}

static void add_process(const struct survey_row *row, void *context) {
    struct loader *loader = context;
    struct cluster *cluster = loader->matching->cluster;
    size_t first = cluster->arrivals.count;
    loader->process = row->process;
    loader->names = &row->names;
    loader->first_lane = loader->matching->lanes.count;
    add_rows(loader, &row->summary.tables[TABLE_COLLECTIVE_EVENTS]);
    if (cluster->arrivals.count > first) {
        rows_sort(cluster->arrivals.items + first, cluster->arrivals.count - first, sizeof(struct arrival),
                  compare_arrivals);
        cluster->active_ranks++;
    }
    tally_free(&loader->texts_by_name);
    intern_free(&loader->lanes);
}

static int compare_lanes(const void *left, const void *right) {
    const struct lane *a = left, *b = right;
    if (a->process != b->process)
        return compare_numbers(a->process, b->process);
    return a->count != b->count ? compare_numbers((int64_t)b->count, (int64_t)a->count)
                                : compare_numbers(a->arrivals->lane, b->arrivals->lane);
}

/* Where a rank was traced without sizes, the others' sizes would keep them from meeting it. */
static void drop_sizes_unless_all_have_them(struct cluster *cluster) {
    AUTO_FREE int8_t *has_sizes = must_calloc(cluster->ranks.count, sizeof *has_sizes); /* -1 is no */
    LIST_EACH (arrival, &cluster->arrivals)
        if (operation_traits(arrival->operation).equal_sizes && has_sizes[arrival->process] <= 0)
            has_sizes[arrival->process] = arrival->in_bytes ? 1 : -1;
    if (memchr(has_sizes, -1, cluster->ranks.count))
        LIST_EACH (arrival, &cluster->arrivals)
            arrival->kind = arrival->sizeless_kind;
}

int lanes_load(struct matching *matching, struct profile *profile, struct error *err) {
    struct loader loader = {.matching = matching, .manifest = profile_manifest(profile)};
    struct summary_survey survey = {SURVEY_TABLES(TABLE_COLLECTIVE_EVENTS), needs_names, add_process,
                                    &loader};
    int status = summary_survey(profile, manifest_all_processes(loader.manifest), &survey, err);
    intern_free(&loader.kinds);
    if (matching->cluster->arrivals.count)
        drop_sizes_unless_all_have_them(matching->cluster);
    struct arrival *next = matching->cluster->arrivals.items;
    LIST_EACH (lane, &matching->lanes) {
        lane->arrivals = next;
        next += lane->count;
    }
    rows_sort(matching->lanes.items, matching->lanes.count, sizeof(struct lane), compare_lanes);
    LIST_EACH (lane, &matching->lanes)
        for (size_t i = 0; i < lane->count; i++)
            lane->arrivals[i].lane = lane - matching->lanes.items;
    return status;
}
