#include "analyze/flame.h"

#include "base/cleanup.h"
#include "store/summary/summary.h"
#include "store/summary/sweep.h"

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
    for (size_t low = 0, high = frames->count - 1; low < high; low++, high--) {
        struct code_line held = frames->items[low];
        frames->items[low] = frames->items[high];
        frames->items[high] = held;
    }
}

static int add_samples(struct profile *profile, size_t process, struct tally *stacks, struct error *err) {
    struct row_list rows = {0};
    int status = summary_load_table(profile, process, TABLE_PYTHON_SUMMARY, &rows, err);
    for (EACH_ROW(const struct python_summary_row, row, &rows))
        add_time(stacks, &(struct stack_key){.place.stack_id = row->stack_id}, row->samples, row->total_ns);
    free(rows.items);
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
