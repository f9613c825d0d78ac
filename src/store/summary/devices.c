#include "store/summary/devices.h"

#include <sys/param.h>

struct device_sweep *devices_find(struct devices *devices, const struct gpu_event_row *event) {
    struct device_sweep *all = devices->sweeps.rows.items;
    if (all && all[devices->last_index].row.device == event->device)
        return &all[devices->last_index];
    size_t known = devices->sweeps.rows.count;
    struct device_sweep *device = TALLY_ROW(&devices->sweeps, struct device_sweep, event->device);
    if (devices->sweeps.rows.count > known)
        device->row = (struct device_summary_row){
            .device = event->device, .start_ns = event->start_ns, .end_ns = event->start_ns};
    devices->last_index = device - (struct device_sweep *)devices->sweeps.rows.items;
    return device;
}

void device_add(struct device_sweep *device, const struct gpu_event_row *event, enum gpu_class class,
                const struct launch *launch) {
    struct device_summary_row *row = &device->row;
    row->events[class]++;
    if (launch) {
        row->linked_events++;
        row->queued_idle_ns += MAX(0, event->start_ns - MAX(row->end_ns, launch->end_ns));
    }
    row->end_ns = MAX(row->end_ns, event->end_ns);
    interval_union_add(&device->all, event);
    if (class == GPU_CLASS_COMPUTE || class == GPU_CLASS_COMM) {
        interval_union_add(&device->kernels, event);
        interval_union_add(class == GPU_CLASS_COMM ? &device->comm : &device->compute, event);
    } else {
        interval_union_add(&device->memory, event);
    }
}

struct row_list devices_finish(struct devices *devices) {
    struct row_list rows = {0};
    for (EACH_ROW(const struct device_sweep, device, &devices->sweeps.rows)) {
        struct device_summary_row *row = row_list_append(&rows, sizeof *row);
        *row = device->row;
        row->busy_ns = device->all.total_ns;
        row->compute_ns = device->compute.total_ns;
        row->comm_ns = device->comm.total_ns;
        row->memory_ns = device->memory.total_ns;
        row->exposed_comm_ns = device->kernels.total_ns - device->compute.total_ns;
        row->exposed_memory_ns = device->all.total_ns - device->kernels.total_ns;
        row->overlap_ns = row->comm_ns - row->exposed_comm_ns;
    }
    tally_free(&devices->sweeps);
    return rows;
}
