#include "store/summary/kernels.h"

#include "base/cleanup.h"

#include <string.h>
#include <sys/param.h>

/* Shapes that first appear after so many are not told apart, which keeps memory fixed. */
#define MAX_SHAPES 131072

/* A kernel with one of these in its name, in any case, is communication. */
static const char *const comm_marks[] = {
    "nccl",
    "rccl",
    "dpsk::ep::",
    "deep_ep",
    "nvshmem",
    "multimem_all_reduce",
    "cross_device_reduce",
    "allreducekernel",
    "allreduce_kernel",
    "all_reducekernel",
    "all_reduce_kernel",
    "allreducefusion",
    "allreduce_fusion",
    "all_reducefusion",
    "all_reduce_fusion",
};

struct shape_key {
    uint64_t kernel_index;
    struct launch_shape shape;
};

struct shape_time {
    struct shape_key key;
    int64_t total_ns;
};

static enum gpu_class classify(const struct gpu_event_row *event, const char *name) {
    if (event->kind == GPU_EVENT_MEMCPY)
        return GPU_CLASS_MEMCPY;
    if (event->kind == GPU_EVENT_MEMSET)
        return GPU_CLASS_MEMSET;
    for (size_t i = 0; i < COUNT_OF(comm_marks); i++)
        if (strcasestr(name, comm_marks[i]))
            return GPU_CLASS_COMM;
    return GPU_CLASS_COMPUTE;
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

static void add_shape(struct tally *shapes, const struct shape_key *key, int64_t duration_ns) {
    if (shapes->rows.count >= MAX_SHAPES && !intern_find(&shapes->keys, key, sizeof *key))
        return;
    struct shape_time *time = TALLY_ROW(shapes, struct shape_time, *key);
    time->key = *key;
    time->total_ns += duration_ns;
}

enum gpu_class kernels_add(struct kernels *kernels, const struct gpu_event_row *event) {
    uint64_t key = kernel_key(event);
    int64_t duration_ns = event->end_ns - event->start_ns;
    struct kernel_summary_row *row = TALLY_ROW(&kernels->rows, struct kernel_summary_row, key);
    if (!row->count)
        *row = (struct kernel_summary_row){
            .name = event->name,
            .class = classify(event, names_text(kernels->names, event->name)),
            .min_ns = duration_ns,
            .shape = shape_of(event),
        };
    row->count++;
    row->graph_count += event->graph_id || event->graph_node_id;
    row->bytes += (int64_t)event->bytes;
    row->total_ns += duration_ns;
    row->min_ns = MIN(row->min_ns, duration_ns);
    row->max_ns = MAX(row->max_ns, duration_ns);
    struct shape_key shape = {row - (struct kernel_summary_row *)kernels->rows.rows.items, shape_of(event)};
    add_shape(&kernels->shapes, &shape, duration_ns);
    return row->class;
}

struct row_list kernels_finish(struct kernels *kernels) {
    struct row_list rows = tally_take_rows(&kernels->rows);
    AUTO_FREE int64_t *best_ns = must_calloc(rows.count, sizeof *best_ns);
    for (EACH_ROW(const struct shape_time, time, &kernels->shapes.rows)) {
        size_t index = time->key.kernel_index;
        if (time->total_ns > best_ns[index]) {
            best_ns[index] = time->total_ns;
            ((struct kernel_summary_row *)rows.items)[index].shape = time->key.shape;
        }
    }
    tally_free(&kernels->shapes);
    return rows;
}
