/* Derives the summaries of memory. */

#include "base/cleanup.h"
#include "store/cursor.h"
#include "store/memory/growth.h"
#include "store/summary/layers.h"

#include <string.h>
#include <sys/param.h>

/* Of each kind of failure: these first ones, and the last. */
#define FIRST_FAILURES 2
#define MAX_STEP_ROWS 2000

struct making {
    const struct memory_heap *heap;
    struct memory_steps steps;
    struct holder_table holders;
    struct row_list *tables;
};

#define APPEND(making, table, type) ((type *)row_list_append(&(making)->tables[table], sizeof(type)))

static struct memory_moment_row *add_moment(const struct making *making, enum memory_moment_kind kind,
                                            uint32_t moment) {
    struct row_list pinning = {0};
    struct memory_moment_row *row = APPEND(making, TABLE_MEMORY_MOMENTS, struct memory_moment_row);
    *row = memory_account(making->heap, moment, &pinning);
    row->id = making->tables[TABLE_MEMORY_MOMENTS].count;
    row->kind = kind;
    row->step = memory_step_at(&making->steps, moment);
    struct tally sums = {0};
    holders_add_live(&sums, making->heap, moment);
    holders_store(&making->holders, &sums, row->id, MEASURE_LIVE);
    for (EACH_ROW(const struct memory_holder_row, segment, &pinning))
        holders_add(&sums, segment->stack_id, segment->bytes, 1);
    holders_store(&making->holders, &sums, row->id, MEASURE_PINNING);
    free(pinning.items);
    return row;
}

static void add_failures(const struct making *making) {
    int64_t seen[MEMORY_ACTION_COUNT] = {0};
    LIST_EACH (failure, &making->heap->failures) {
        const struct memory_event_row *event = &failure->event;
        if (++seen[event->action] > FIRST_FAILURES &&
            seen[event->action] < making->heap->actions[event->action])
            continue;
        struct memory_moment_row *row =
            add_moment(making, event->action == MEMORY_OOM ? MOMENT_OOM : MOMENT_RETRY, failure->moment);
        row->request_bytes = event->bytes;
        row->device_free_bytes = MAX(event->device_free_bytes, UNKNOWN_NUMBER);
        row->stack_id = event->stack_id;
    }
}

static void add_last_reserve(const struct making *making, int64_t peak_reserved_bytes) {
    const struct memory_heap *heap = making->heap;
    uint32_t moment = 0;
    while (heap->levels.items[moment].reserved_bytes < peak_reserved_bytes)
        moment++;
    LIST_EACH (block, &heap->blocks) {
        if (moment && heap->segments.count && block->born > moment) {
            struct memory_moment_row *row = add_moment(making, MOMENT_RESERVE, moment - 1);
            row->request_bytes = block->size;
            row->stack_id = block->stack_id;
            return;
        }
    }
}

static void add_steps(const struct making *making) {
    const struct memory_level *levels = making->heap->levels.items;
    const struct step_bound *bounds = making->steps.bounds.items;
    size_t count = making->steps.bounds.count, stride = 1 + count / MAX_STEP_ROWS;
    for (size_t i = 0; i + 1 < count; i += stride) {
        struct step_bound start = bounds[i], end = bounds[MIN(i + stride, count - 1)];
        struct memory_step_row *row = APPEND(making, TABLE_MEMORY_STEPS, struct memory_step_row);
        *row = (struct memory_step_row){.step = making->steps.first + (int64_t)i,
                                        .start_ns = start.time_ns,
                                        .end_ns = end.time_ns,
                                        .live_bytes = levels[end.moment].live_bytes,
                                        .reserved_bytes = levels[end.moment].reserved_bytes,
                                        .device = making->heap->device,
                                        .space = making->heap->space};
        for (uint32_t moment = start.moment; moment <= end.moment; moment++)
            row->peak_bytes = MAX(row->peak_bytes, levels[moment].live_bytes);
    }
}

/* `row` has what all heaps share. */
static void add_heap(const struct making *making, struct memory_summary_row row) {
    const struct memory_heap *heap = making->heap;
    row.device = heap->device;
    row.space = heap->space;
    memcpy(row.actions, heap->actions, sizeof row.actions);
    row.unmatched = heap->unmatched;
    row.knows_baseline = heap->knows_baseline;
    row.is_expandable |= heap->actions[MEMORY_SEGMENT_MAP] || heap->actions[MEMORY_HAS_MAPPING];
    row.step_origin = making->steps.origin;
    row.step_stack_id = making->steps.stack_id;
    row.peak_reserved_bytes = UNKNOWN_NUMBER;
    LIST_EACH (level, &heap->levels)
        row.peak_reserved_bytes = MAX(row.peak_reserved_bytes, level->reserved_bytes);
    row.baseline_bytes = heap->levels.items[0].live_bytes;
    uint32_t end_id = add_moment(making, MOMENT_END, heap->levels.count - 1)->id;
    row.peak_bytes = add_moment(making, MOMENT_PEAK, memory_peak_moment(heap))->live_bytes;
    add_failures(making);
    add_last_reserve(making, row.peak_reserved_bytes);
    add_steps(making);
    memory_measure_growth(heap, &making->steps, &row, &making->holders, end_id);
    *APPEND(making, TABLE_MEMORY_SUMMARY, struct memory_summary_row) = row;
}

static int read_settings(struct profile *profile, size_t process, const struct names *names,
                         struct memory_summary_row *row, struct error *err) {
    static const char *const variables[] = {MEMORY_SETTING_VARIABLES};
    struct cursor *cursor = cursor_open(profile, process, TABLE_MEMORY_SETTINGS, CURSOR_ANY_ORDER);
    row->can_expand = true;
    for (const struct memory_setting_row *setting; (setting = cursor_next(cursor));) {
        const char *name = names_text(names, setting->name), *value = names_text(names, setting->value);
        row->can_expand &= strcmp(name, MEMORY_SETTING_NO_EXPANDABLE) != 0;
        row->is_expandable |= strcmp(name, "expandable_segments") == 0 && strcmp(value, "True") == 0;
        row->limits_splits |= strcmp(name, "max_split_size") == 0 && *value != '-';
        row->sees_driver |= strcmp(name, MEMORY_SETTING_SEES_DRIVER) == 0;
        for (size_t i = 0; i < COUNT_OF(variables); i++) {
            if (strcmp(name, variables[i]) != 0)
                continue;
            row->variable = setting->name;
            row->configuration = setting->value;
        }
    }
    return cursor_close(cursor, err);
}

static void mark_stack(bool *used, const struct native_tree *stacks, uint32_t id) {
    for (const struct native_node *node = native_tree_find(stacks, id);
         node && !used[node - stacks->nodes.items]; node = node->parent)
        used[node - stacks->nodes.items] = true;
}

static void add_frames(struct row_list *tables, const struct native_tree *stacks) {
    AUTO_FREE bool *used = must_calloc(stacks->nodes.count, sizeof *used);
    for (EACH_ROW(const struct memory_summary_row, row, &tables[TABLE_MEMORY_SUMMARY]))
        mark_stack(used, stacks, row->step_stack_id);
    for (EACH_ROW(const struct memory_moment_row, row, &tables[TABLE_MEMORY_MOMENTS]))
        mark_stack(used, stacks, row->stack_id);
    for (EACH_ROW(const struct memory_holder_row, row, &tables[TABLE_MEMORY_HOLDERS]))
        mark_stack(used, stacks, row->stack_id);
    LIST_EACH (node, &stacks->nodes)
        if (used[node - stacks->nodes.items])
            *(struct native_stack_row *)row_list_append(&tables[TABLE_MEMORY_FRAMES], sizeof node->row) =
                node->row;
}

int memory_summarise(struct profile *profile, size_t process, const struct names *names,
                     struct row_list tables[TABLE_COUNT], struct error *err) {
    AUTO(memory_history_free) struct memory_history history = {0};
    struct memory_summary_row shared = {0};
    if (memory_history_load(&history, profile, process, names, err) < 0 ||
        read_settings(profile, process, names, &shared, err) < 0)
        return -1;
    shared.has_times = history.has_times;
    LIST_EACH (heap, &history.heaps) {
        struct making making = {heap,
                                memory_steps_find(&history, heap, &tables[TABLE_STEP_SUMMARY]),
                                {&history.stacks, &tables[TABLE_MEMORY_HOLDERS]},
                                tables};
        add_heap(&making, shared);
        free(making.steps.bounds.items);
    }
    add_frames(tables, &history.stacks);
    return 0;
}
