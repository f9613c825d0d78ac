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
