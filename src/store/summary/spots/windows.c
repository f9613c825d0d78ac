#include "store/summary/spots/windows.h"

#include "store/cursor.h"
#include "store/rows.h"

#include <stdlib.h>

#define MAX_WINDOWS 16384

void windows_add(struct windows *windows, enum spot_kind kind, struct window window) {
    if (windows->of_kind[kind].count < MAX_WINDOWS)
        *LIST_APPEND(&windows->of_kind[kind]) = window;
}

static int compare_starts(const void *left, const void *right) {
    return compare_numbers(((const struct window *)left)->start_ns, ((const struct window *)right)->start_ns);
}

static void add_sample(const struct windows *windows, enum spot_kind kind,
                       const struct python_sample_row *sample, struct tally *stacks) {
    if (!windows->of_kind[kind].count)
        return;
    const struct window *window =
        &windows->of_kind[kind].items[LIST_LAST_UNTIL(&windows->of_kind[kind], start_ns, sample->time_ns)];
    if (sample->time_ns < window->start_ns || sample->time_ns > window->end_ns ||
        (window->tid && window->tid != sample->tid))
        return;
    uint32_t key[] = {kind, window->step, sample->tid, sample->stack_id};
    struct spot_stack_row *row = TALLY_ROW(stacks, struct spot_stack_row, key);
    *row = (struct spot_stack_row){
        row->samples + 1, row->weight_ns + sample->weight_ns, kind, window->step, sample->tid,
        sample->stack_id};
}

int windows_finish(struct windows *windows, unsigned kinds, struct profile *profile, size_t process,
                   struct row_list *rows, struct error *err) {
    size_t wanted = 0;
    for (enum spot_kind kind = 0; kind < SPOT_KIND_COUNT; kind++) {
        windows->of_kind[kind].count *= kinds >> kind & 1;
        wanted += windows->of_kind[kind].count;
        rows_sort(windows->of_kind[kind].items, windows->of_kind[kind].count, sizeof(struct window),
                  compare_starts);
    }
    struct tally stacks = {0};
    struct cursor *cursor =
        wanted ? cursor_open(profile, process, TABLE_PYTHON_SAMPLES, CURSOR_ANY_ORDER) : NULL;
    for (const struct python_sample_row *sample; cursor && (sample = cursor_next(cursor));)
        for (enum spot_kind kind = 0; kind < SPOT_KIND_COUNT; kind++)
            add_sample(windows, kind, sample, &stacks);
    for (enum spot_kind kind = 0; kind < SPOT_KIND_COUNT; kind++)
        free(windows->of_kind[kind].items);
    *rows = tally_take_rows(&stacks);
    return cursor ? cursor_close(cursor, err) : 0;
}
