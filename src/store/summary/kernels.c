#include "store/summary/kernels.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "store/summary/families.h"

#include <sys/param.h>

/* Shapes that first appear after so many are not told apart, which keeps memory fixed. */
#define MAX_SHAPES 131072

struct shape_key {
    uint32_t name, kind, device;
    struct launch_shape shape;
};

struct shape_time {
    struct kernel_shape_row row;
    size_t kernel_index;
};

static enum gpu_class classify(const struct gpu_event_row *event, const char *name) {
    if (event->kind == GPU_EVENT_MEMCPY)
        return GPU_CLASS_MEMCPY;
    if (event->kind == GPU_EVENT_MEMSET)
        return GPU_CLASS_MEMSET;
    return kernel_is_comm(name) ? GPU_CLASS_COMM : GPU_CLASS_COMPUTE;
}

static bool is_kernel(const struct kernel_summary_row *row) {
    return row->class == GPU_CLASS_COMPUTE || row->class == GPU_CLASS_COMM;
}

static uint64_t kernel_key(const struct gpu_event_row *event) {
    return (uint64_t)event->kind << 32 | event->name;
}

uint32_t kernels_find(const struct kernels *kernels, const struct gpu_event_row *event) {
    uint64_t key = kernel_key(event);
    return intern_find(&kernels->rows.keys, &key, sizeof key);
}

static struct launch_shape shape_of(const struct gpu_event_row *event) {
    return (struct launch_shape){
        .grid = {event->grid[0], event->grid[1], event->grid[2]},
        .block = {event->block[0], event->block[1], event->block[2]},
        .registers = event->registers,
        .shared_bytes = event->static_shared_bytes + event->dynamic_shared_bytes,
    };
}

static size_t index_by_name(struct kernels *kernels, const struct gpu_event_row *event) {
    uint64_t key = kernel_key(event);
    struct kernel_summary_row *row = TALLY_ROW(&kernels->rows, struct kernel_summary_row, key);
    if (!row->count)
        *row = (struct kernel_summary_row){
            .name = event->name,
            .class = classify(event, names_text(kernels->names, event->name)),
            .min_ns = event->end_ns - event->start_ns,
            .shape = shape_of(event),
        };
    return row - (struct kernel_summary_row *)kernels->rows.rows.items;
}

/* Returns the index of the event's name. A known shape gives it with no second search. */
static size_t add_shape(struct kernels *kernels, const struct gpu_event_row *event) {
    struct tally *shapes = &kernels->shapes;
    struct shape_key key = {event->name, event->kind, event->device, shape_of(event)};
    if (shapes->rows.count >= MAX_SHAPES && !intern_find(&shapes->keys, &key, sizeof key))
        return index_by_name(kernels, event);
    struct shape_time *time = TALLY_ROW(shapes, struct shape_time, key);
    if (!time->row.count)
        *time = (struct shape_time){{.name = key.name, .device = key.device, .shape = key.shape},
                                    index_by_name(kernels, event)};
    time->row.count++;
    time->row.total_ns += event->end_ns - event->start_ns;
    return time->kernel_index;
}

static const int64_t bucket_starts_ns[DURATION_BUCKETS] = {
    0,
    MICROSECOND_NS,
    10 * MICROSECOND_NS,
    100 * MICROSECOND_NS,
    MILLISECOND_NS,
    10 * MILLISECOND_NS,
    100 * MILLISECOND_NS,
    SECOND_NS,
};

static void add_duration(struct kernels *kernels, int64_t duration_ns) {
    size_t bucket = 0;
    for (size_t i = 1; i < DURATION_BUCKETS; i++)
        bucket += duration_ns >= bucket_starts_ns[i];
    kernels->durations[bucket].count++;
    kernels->durations[bucket].total_ns += duration_ns;
}

enum gpu_class kernels_add(struct kernels *kernels, const struct gpu_event_row *event) {
    int64_t duration_ns = event->end_ns - event->start_ns;
    size_t index = add_shape(kernels, event);
    struct kernel_summary_row *row = (struct kernel_summary_row *)kernels->rows.rows.items + index;
    row->count++;
    row->graph_count += event->graph_id || event->graph_node_id;
    row->bytes += (int64_t)event->bytes;
    row->total_ns += duration_ns;
    row->min_ns = MIN(row->min_ns, duration_ns);
    row->max_ns = MAX(row->max_ns, duration_ns);
    if (is_kernel(row))
        add_duration(kernels, duration_ns);
    return row->class;
}

void kernels_finish(struct kernels *kernels, struct row_list tables[TABLE_COUNT]) {
    tables[TABLE_KERNEL_SUMMARY] = tally_take_rows(&kernels->rows);
    struct kernel_summary_row *rows = tables[TABLE_KERNEL_SUMMARY].items;
    AUTO_FREE int64_t *best_ns = must_calloc(tables[TABLE_KERNEL_SUMMARY].count, sizeof *best_ns);
    for (EACH_ROW(const struct shape_time, time, &kernels->shapes.rows)) {
        size_t index = time->kernel_index;
        if (time->row.total_ns > best_ns[index]) {
            best_ns[index] = time->row.total_ns;
            rows[index].shape = time->row.shape;
        }
        if (is_kernel(&rows[index]))
            *(struct kernel_shape_row *)row_list_append(&tables[TABLE_KERNEL_SHAPES], sizeof time->row) =
                time->row;
    }
    tally_free(&kernels->shapes);
    for (size_t i = 0; i < DURATION_BUCKETS && tables[TABLE_KERNEL_SHAPES].count; i++) {
        struct kernel_duration_row *row = row_list_append(&tables[TABLE_KERNEL_DURATIONS], sizeof *row);
        *row = kernels->durations[i];
        row->from_ns = bucket_starts_ns[i];
    }
}
