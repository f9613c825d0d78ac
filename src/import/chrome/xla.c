#include "import/chrome/event.h"

#include <stdlib.h>
#include <string.h>

/* The number behind a mark, or -1. */
static int64_t number_after(const char *text, const char *mark) {
    const char *at = strstr(text, mark);
    if (!at)
        return -1;
    char *end;
    int64_t number = strtoll(at + strlen(mark), &end, 10);
    return end > at + strlen(mark) && number >= 0 ? number : -1;
}

static int64_t lane_number(const struct trace *trace, uint32_t pid, uint32_t tid) {
    uint32_t key[] = {pid, tid};
    uint32_t id = intern_find(&trace->lane_ids, key, sizeof key);
    return id ? trace->lane_numbers.items[id - 1] : -1;
}

void xla_note_name(struct trace *trace, uint32_t pid, uint32_t tid, uint32_t name) {
    int64_t number = number_after(sink_name_text(trace->sink, name), tid ? "Stream #" : "/device:GPU:");
    if (number < 0 || number > UINT32_MAX)
        return;
    uint32_t key[] = {pid, tid}, voter[] = {pid, false};
    bool is_new;
    intern_add(&trace->lane_ids, key, sizeof key, &is_new);
    if (!is_new)
        return;
    *LIST_APPEND(&trace->lane_numbers) = number;
    trace->late_lanes += !tid && intern_find(&trace->pid_ids, voter, sizeof voter);
    trace->generation++;
}

enum xla_lane xla_find_lane(struct trace *trace, uint32_t pid, uint32_t tid, uint32_t *device_ret,
                            uint32_t *stream_ret) {
    int64_t device = lane_number(trace, pid, 0), stream = tid ? lane_number(trace, pid, tid) : -1;
    if (device < 0)
        return XLA_LANE_NONE;
    *device_ret = device;
    *stream_ret = stream < 0 ? *stream_ret : stream;
    return stream < 0 ? XLA_LANE_DERIVED : XLA_LANE_STREAM;
}

static void read_numbers(const char *details, const char *mark, uint32_t *numbers, size_t count) {
    const char *at = strstr(details, mark);
    at = at ? at + strlen(mark) : NULL;
    for (size_t i = 0; at && i < count; i++) {
        char *end;
        unsigned long long number = strtoull(at, &end, 10);
        numbers[i] = number <= UINT32_MAX ? number : 0;
        at = *end == ',' ? end + 1 : NULL;
    }
}

void xla_read_details(const char *details, struct gpu_event_row *row) {
    read_numbers(details, "regs:", &row->registers, 1);
    read_numbers(details, "static_shared:", &row->static_shared_bytes, 1);
    read_numbers(details, "dynamic_shared:", &row->dynamic_shared_bytes, 1);
    read_numbers(details, "grid:", row->grid, COUNT_OF(row->grid));
    read_numbers(details, "block:", row->block, COUNT_OF(row->block));
    int64_t bytes = number_after(details, strstr(details, "num_bytes:") ? "num_bytes:" : "size:");
    row->bytes = bytes < 0 ? row->bytes : (uint64_t)bytes;
}
