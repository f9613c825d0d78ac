#include "analyze/flame.h"

#include "base/cleanup.h"
#include "store/cpu/tree.h"
#include "store/cursor.h"
#include "store/memory/holders.h"
#include "store/summary/summary.h"
#include "store/summary/sweep.h"

#include <sys/param.h>

struct stack_key {
    struct host_place place;
    uint32_t call, work; /* names */
};

struct stack_time {
    struct stack_key key;
    int64_t count, total_ns;
};

typedef LIST(struct code_line) frame_list;

static void add_time(struct tally *stacks, const struct stack_key *key, int64_t count, int64_t total_ns) {
    struct stack_time *time = TALLY_ROW(stacks, struct stack_time, *key);
    time->key = *key;
    time->count += count;
    time->total_ns += total_ns;
}

static void add_host_time(void *stacks, const struct host_place *place, uint32_t call, int64_t duration_ns) {
    add_time(stacks, &(struct stack_key){.place = *place, .call = call}, 1, duration_ns);
}

static void add_label(frame_list *frames, const char *text) {
    *LIST_APPEND(frames) = (struct code_line){.function = text};
}

static void add_path(frame_list *frames, const struct host *host, uint32_t id) {
    for (const struct call_node *node; id; id = node->parent) {
        node = &host->tree.nodes.items[id];
        const struct stack_node *frame = stack_tree_find(host->tree.stacks, node->frame);
        if (frame)
            *LIST_APPEND(frames) = frame->code;
        else
            add_label(frames, names_text(host->names, node->name));
    }
}

static void turn_around(frame_list *frames) {
    for (size_t low = 0, high = frames->count - 1; low < high; low++, high--) {
        struct code_line held = frames->items[low];
        frames->items[low] = frames->items[high];
        frames->items[high] = held;
    }
}

static void list_frames(frame_list *frames, const struct host *host, const struct stack_key *key) {
    frames->count = 0;
    if (key->work)
        add_label(frames, names_text(host->names, key->work));
    if (key->call)
        add_label(frames, names_text(host->names, key->call));
    add_path(frames, host, key->place.operator_node);
    add_path(frames, host, key->place.annotation);
    add_path(frames, host, key->place.python);
    if (!key->place.python)
        for (const struct stack_node *node = stack_tree_find(host->tree.stacks, key->place.stack_id); node;
             node = node->parent)
            *LIST_APPEND(frames) = node->code;
    if (!frames->count)
        add_label(frames, names_text(host->names, 0));
    turn_around(frames);
}

static int add_samples(struct profile *profile, size_t process, struct tally *stacks, struct error *err) {
    struct row_list rows = {0};
    int status = summary_load_table(profile, process, TABLE_PYTHON_SUMMARY, &rows, err);
    for (EACH_ROW(const struct python_summary_row, row, &rows))
        add_time(stacks, &(struct stack_key){.place.stack_id = row->stack_id}, row->samples, row->total_ns);
    free(rows.items);
    return status;
}

struct native_scan {
    struct native_tree tree;
    struct tally thread_names; /* a text for each tid */
    frame_list frames;
    void (*take)(void *context, const struct flame_stack *stack);
    void *context;
};

/* `top` is a last frame, or NULL. */
static void take_stack(struct native_scan *scan, const char *root, const struct native_node *node,
                       const char *top, int64_t count, int64_t total) {
    if (total <= 0)
        return;
    frame_list *frames = &scan->frames;
    frames->count = 0;
    if (top)
        add_label(frames, top);
    for (; node; node = node->parent)
        *LIST_APPEND(frames) = node->code;
    add_label(frames, root);
    turn_around(frames);
    scan->take(scan->context, &(struct flame_stack){frames->items, frames->count, count, total});
}

static void take_native(struct native_scan *scan, uint32_t tid, uint32_t stack_id, const char *top,
                        int64_t count, int64_t total_ns) {
    AUTO_FREE char *thread =
        must_format("[thread %s]", *TALLY_ROW(&scan->thread_names, const char *, tid) ?: "?");
    take_stack(scan, thread, native_tree_find(&scan->tree, stack_id), top, count, total_ns);
}

static void take_native_row(struct native_scan *scan, const struct cpu_summary_row *row,
                            enum flame_kind kind) {
    if (kind == FLAME_OFF_CPU) {
        take_native(scan, row->tid, row->stack_id, row->stack_id ? NULL : "[stack not read]", row->waits,
                    row->blocked_ns);
    } else if (row->on_cpu_ns > 0) {
        double kernel_share = MIN((double)MAX(row->kernel_ns, 0) / (double)row->on_cpu_ns, 1);
        int64_t in_kernel = (int64_t)((double)row->samples * kernel_share + 0.5);
        take_native(scan, row->tid, row->stack_id, NULL, row->samples - in_kernel,
                    row->on_cpu_ns - row->kernel_ns);
        take_native(scan, row->tid, row->stack_id, "[kernel]", in_kernel, row->kernel_ns);
    }
}

static int scan_native(struct native_scan *scan, struct profile *profile, size_t process,
                       enum flame_kind kind, const struct names *names, struct error *err) {
    struct row_list threads = {0}, stacks = {0}, times = {0};
    int status = native_tree_load(&scan->tree, profile, process, names, err)
                     ?: cursor_load(profile, process, TABLE_THREADS, &threads, err)
                     ?: summary_load_table(profile, process, TABLE_CPU_SUMMARY, &stacks, err)
                     ?: summary_load_table(profile, process, TABLE_CPU_THREADS, &times, err);
    for (EACH_ROW(const struct thread_row, thread, &threads))
        *TALLY_ROW(&scan->thread_names, const char *, thread->tid) = names_text_or_null(names, thread->name);
    for (EACH_ROW(const struct cpu_summary_row, row, &stacks))
        take_native_row(scan, row, kind);
    for (EACH_ROW(const struct cpu_thread_row, time, &times))
        take_native(scan, time->tid, 0, "[run queue]", 0, kind == FLAME_OFF_CPU ? time->queued_ns : 0);
    free(threads.items);
    free(stacks.items);
    free(times.items);
    free(scan->frames.items);
    tally_free(&scan->thread_names);
    native_tree_free(&scan->tree);
    return status;
}

static void take_peak(struct native_scan *scan, const struct memory_history *history,
                      const struct memory_heap *heap) {
    AUTO(tally_free) struct tally sums = {0};
    holders_add_live(&sums, heap, memory_peak_moment(heap));
    AUTO_FREE char *device = must_format("[GPU %u]", heap->device);
    for (EACH_ROW(const struct memory_holder_row, row, &sums.rows))
        take_stack(scan, device, native_tree_find(&history->stacks, row->stack_id),
                   row->stack_id ? NULL : "[no stack recorded]", row->blocks, row->bytes);
}

static int scan_memory(struct native_scan *scan, struct profile *profile, size_t process,
                       const struct names *names, struct error *err) {
    AUTO(memory_history_free) struct memory_history history = {0};
    int status = memory_history_load(&history, profile, process, names, err);
    LIST_EACH (heap, &history.heaps)
        if (heap->space != MEMORY_PINNED)
            take_peak(scan, &history, heap);
    free(scan->frames.items);
    return status;
}

int flame_scan(struct profile *profile, size_t process, enum flame_kind kind,
               void (*take)(void *context, const struct flame_stack *stack), void *context,
               struct error *err) {
    AUTO(names_free) struct names names = {0};
    AUTO(tally_free) struct tally stacks = {0};
    if (names_load(profile, process, &names, err) < 0 ||
        (kind == FLAME_PYTHON && add_samples(profile, process, &stacks, err) < 0))
        return -1;
    if (kind == FLAME_MEMORY)
        return scan_memory(&(struct native_scan){.take = take, .context = context}, profile, process, &names,
                           err);
    if (kind == FLAME_CPU || kind == FLAME_OFF_CPU)
        return scan_native(&(struct native_scan){.take = take, .context = context}, profile, process, kind,
                           &names, err);
    struct sweep sweep;
    struct sweep_options options = {.watcher = {kind == FLAME_HOST ? add_host_time : NULL, &stacks}};
    int status = sweep_open(&sweep, profile, process, &names, &options, err);
    for (const struct gpu_work *work; status == 0 && kind != FLAME_PYTHON && (work = sweep_next(&sweep));)
        if (kind == FLAME_GPU)
            add_time(
                &stacks,
                &(struct stack_key){work->place, work->launch ? work->launch->name : 0, work->event->name}, 1,
                work->event->end_ns - work->event->start_ns);
    frame_list frames = {0};
    for (EACH_ROW(const struct stack_time, time, &stacks.rows)) {
        list_frames(&frames, &sweep.host, &time->key);
        take(context, &(struct flame_stack){frames.items, frames.count, time->count, time->total_ns});
    }
    free(frames.items);
    return status | sweep_close(&sweep, err);
}
