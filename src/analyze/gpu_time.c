#include "analyze/gpu_time.h"

#include <sys/param.h>

static int compare_devices(const void *left, const void *right) {
    return compare_numbers(((const struct gpu_time *)left)->device, ((const struct gpu_time *)right)->device);
}

void gpu_time_add(struct gpu_time *sum, const struct gpu_time *part) {
    sum->span_ns += part->span_ns;
    sum->busy_ns += part->busy_ns;
    sum->idle_ns += part->idle_ns;
    sum->compute_ns += part->compute_ns;
    sum->comm_ns += part->comm_ns;
    sum->memory_ns += part->memory_ns;
    sum->exposed_comm_ns += part->exposed_comm_ns;
    sum->exposed_memory_ns += part->exposed_memory_ns;
    sum->overlap_ns += part->overlap_ns;
    sum->queued_idle_ns += part->queued_idle_ns;
    for (size_t i = 0; i < GPU_CLASS_COUNT; i++)
        sum->events[i] += part->events[i];
    sum->all_events += part->all_events;
    sum->linked_events += part->linked_events;
}

void gpu_time_view_build(struct gpu_time_view *view, const struct summary *summary) {
    for (EACH_ROW(const struct device_summary_row, row, &summary->tables[TABLE_DEVICE_SUMMARY])) {
        struct gpu_time *time = LIST_APPEND(&view->devices);
        *time = (struct gpu_time){
            .device = row->device,
            .start_ns = row->start_ns,
            .span_ns = row->end_ns - row->start_ns - row->unrecorded_ns,
            .busy_ns = row->busy_ns,
            .idle_ns = row->end_ns - row->start_ns - row->unrecorded_ns - row->busy_ns,
            .compute_ns = row->compute_ns,
            .comm_ns = row->comm_ns,
            .memory_ns = row->memory_ns,
            .exposed_comm_ns = row->exposed_comm_ns,
            .exposed_memory_ns = row->exposed_memory_ns,
            .overlap_ns = row->overlap_ns,
            .queued_idle_ns = row->queued_idle_ns,
            .linked_events = row->linked_events,
        };
        for (size_t i = 0; i < GPU_CLASS_COUNT; i++) {
            time->events[i] = row->events[i];
            time->all_events += row->events[i];
        }
        gpu_time_add(&view->total, time);
    }
    rows_sort(view->devices.items, view->devices.count, sizeof *view->devices.items, compare_devices);
}

/* Rounds each down, then up those that lost most, until they make a whole. */
struct gpu_shares gpu_time_shares(const struct gpu_time *time) {
    const int64_t parts[] = {time->compute_ns, time->exposed_comm_ns, time->exposed_memory_ns, time->idle_ns};
    double whole = 0, lost[COUNT_OF(parts)];
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        whole += (double)MAX(parts[i], 0);
    if (whole == 0)
        return (struct gpu_shares){0};
    int shares[COUNT_OF(parts)], left = 1000;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        double exact = 1000 * (double)MAX(parts[i], 0) / whole;
        shares[i] = (int)exact;
        lost[i] = exact - shares[i];
        left -= shares[i];
    }
    for (; left > 0; left--) {
        size_t most = 0;
        for (size_t i = 1; i < COUNT_OF(parts); i++)
            most = lost[i] > lost[most] ? i : most;
        shares[most]++;
        lost[most] = -1;
    }
    return (struct gpu_shares){shares[0], shares[1], shares[2], shares[3]};
}
