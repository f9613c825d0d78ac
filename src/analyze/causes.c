#include "analyze/causes.h"

#include <stdlib.h>
#include <sys/param.h>

struct activity activity_describe(const struct host_activity *activity, const struct names *names,
                                  const struct stack_tree *tree) {
    return (struct activity){
        names_text_or_null(names, activity->annotation), names_text_or_null(names, activity->operator_name),
        names_text_or_null(names, activity->call), stack_tree_code(tree, activity->frame)};
}

static void add_times(struct cause_times *times, const struct gap_summary_row *row) {
    uint32_t cause = labels_known(&gap_cause_labels, row->cause);
    times->count[cause] += row->count;
    times->total_ns[cause] += row->total_ns;
    times->max_ns[cause] = MAX(times->max_ns[cause], row->max_ns);
}

static int compare_lanes(const void *left, const void *right) {
    const struct lane_causes *a = left, *b = right;
    int order = compare_numbers(a->device, b->device);
    return order ? order : compare_numbers(a->stream, b->stream);
}

static struct row_list sum_lanes(const struct summary *summary, bool of_stream) {
    struct tally lanes = {0};
    for (EACH_ROW(const struct gap_summary_row, row, &summary->tables[TABLE_GAP_SUMMARY])) {
        if (row->of_stream != of_stream)
            continue;
        uint32_t key[] = {row->device, row->stream};
        struct lane_causes *lane = TALLY_ROW(&lanes, struct lane_causes, key);
        lane->device = row->device;
        lane->stream = row->stream;
        add_times(&lane->times, row);
    }
    struct row_list rows = tally_take_rows(&lanes);
    rows_sort(rows.items, rows.count, sizeof(struct lane_causes), compare_lanes);
    return rows;
}

static int compare_late(const void *left, const void *right) {
    return compare_numbers(((const struct late_activity *)right)->idle_ns,
                           ((const struct late_activity *)left)->idle_ns);
}

void cause_view_build(struct cause_view *view, const struct summary *summary, const struct names *names,
                      const struct stack_tree *tree) {
    view->devices = sum_lanes(summary, false);
    view->streams = sum_lanes(summary, true);
    for (EACH_ROW(const struct gap_summary_row, row, &summary->tables[TABLE_GAP_SUMMARY]))
        if (!row->of_stream)
            add_times(&view->total, row);
    struct tally late = {0};
    for (EACH_ROW(const struct late_host_row, row, &summary->tables[TABLE_LATE_HOST_SUMMARY])) {
        struct host_activity key = row->activity;
        key.call = key.operator_name ? 0 : key.call;
        struct late_activity *sum = TALLY_ROW(&late, struct late_activity, key);
        sum->activity = activity_describe(&key, names, tree);
        sum->idle_ns += row->idle_ns;
    }
    view->late = tally_take_rows(&late);
    rows_sort(view->late.items, view->late.count, sizeof(struct late_activity), compare_late);
}

enum gap_cause cause_times_top(const struct cause_times *times) {
    enum gap_cause top = GAP_UNKNOWN;
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++)
        top = times->total_ns[cause] > times->total_ns[top] ? cause : top;
    return top;
}

void cause_view_free(struct cause_view *view) {
    free(view->devices.items);
    free(view->streams.items);
    free(view->late.items);
}
