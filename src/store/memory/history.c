#include "store/memory/history.h"

#include "base/cleanup.h"
#include "store/memory/replay.h"
#include "store/memory/span_stacks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MAX_HEAPS 1024
#define MAX_EVENTS 100000000

static int compare_heaps(const void *left, const void *right) {
    const struct memory_heap *a = left, *b = right;
    return compare_numbers(a->space, b->space) ?: compare_numbers(a->device, b->device);
}

static int replay_events(struct tally *replays, struct span_stacks *stacks, struct error *err) {
    struct cursor *cursor =
        cursor_open(stacks->profile, stacks->process, TABLE_MEMORY_EVENTS, CURSOR_BY_TIME);
    int64_t count = 0, total_bytes = 0;
    bool fits = true;
    for (const struct memory_event_row *row; fits && (row = cursor_next(cursor));) {
        struct memory_event_row event = *row;
        uint32_t key[] = {event.device, labels_known(&memory_space_labels, event.space)};
        struct replay *replay = TALLY_ROW(replays, struct replay, key);
        replay->heap.device = key[0];
        replay->heap.space = key[1];
        if (!event.stack_id && event.tid && event.action != MEMORY_FREE)
            event.stack_id = span_stacks_find(stacks, event.tid, event.time_ns);
        replay_add(replay, &event);
        if (event.action != MEMORY_OOM)
            total_bytes += MIN(MAX(MAX(event.bytes, event.requested_bytes), 0), MAX_MEMORY_BYTES);
        fits = ++count <= MAX_EVENTS && replays->rows.count <= MAX_HEAPS &&
               total_bytes <= MAX_MEMORY_TOTAL_BYTES;
    }
    if (cursor_close(cursor, err) < 0)
        return -1;
    if (total_bytes > MAX_MEMORY_TOTAL_BYTES)
        return error_set(err, "the sizes of a process's memory events add up to more than 1 EiB, which is "
                              "the limit; record less, or save the file again if it is damaged");
    return fits ? 0
                : error_set(err,
                            "a process has more than %d memory events, or has them on more than %d devices; "
                            "record less",
                            MAX_EVENTS, MAX_HEAPS);
}

static int find_timing(struct memory_history *history, struct profile *profile, size_t process,
                       const struct names *names, struct error *err) {
    struct cursor *cursor = cursor_open(profile, process, TABLE_MEMORY_SETTINGS, CURSOR_ANY_ORDER);
    history->has_times = true;
    for (const struct memory_setting_row *setting; (setting = cursor_next(cursor));)
        history->has_times &= strcmp(names_text(names, setting->name), MEMORY_SETTING_UNTIMED) != 0;
    return cursor_close(cursor, err);
}

int memory_history_load(struct memory_history *history, struct profile *profile, size_t process,
                        const struct names *names, struct error *err) {
    *history = (struct memory_history){
        .duration_ns = process_duration_ns(&profile_manifest(profile)->processes.items[process])};
    struct cursor *events = cursor_open(profile, process, TABLE_MEMORY_EVENTS, CURSOR_ANY_ORDER);
    bool has_events = cursor_next(events);
    if (cursor_close(events, err) < 0)
        return -1;
    if (!has_events)
        return 0;
    if (find_timing(history, profile, process, names, err) < 0 ||
        native_tree_load(&history->stacks, profile, process, names, err) < 0)
        return -1;
    AUTO(tally_free) struct tally replays = {0};
    struct span_stacks stacks = {
        .profile = profile, .process = process, .names = names, .tree = &history->stacks};
    int status = replay_events(&replays, &stacks, err);
    if (stacks.cursor)
        native_tree_link(&history->stacks);
    status |= span_stacks_close(&stacks, err);
    for (EACH_ROW(struct replay, replay, &replays.rows)) {
        replay_finish(replay);
        *LIST_APPEND(&history->heaps) = replay->heap;
    }
    rows_sort(history->heaps.items, history->heaps.count, sizeof *history->heaps.items, compare_heaps);
    return status;
}

void memory_heap_free(struct memory_heap *heap) {
    free(heap->blocks.items);
    free(heap->segments.items);
    free(heap->levels.items);
    free(heap->failures.items);
}

void memory_history_free(struct memory_history *history) {
    LIST_EACH (heap, &history->heaps)
        memory_heap_free(heap);
    free(history->heaps.items);
    native_tree_free(&history->stacks);
    *history = (struct memory_history){0};
}

uint32_t memory_peak_moment(const struct memory_heap *heap) {
    const struct memory_level *peak = heap->levels.items;
    LIST_EACH (level, &heap->levels)
        peak = level->live_bytes > peak->live_bytes ? level : peak;
    return peak - heap->levels.items;
}

uint32_t memory_moment_at(const struct memory_heap *heap, int64_t time_ns) {
    return LIST_LAST_UNTIL(&heap->levels, time_ns, time_ns);
}
