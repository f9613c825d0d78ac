/* PyTorch's "[memory]" and "[OutOfMemory]" events. */

#include "import/chrome/making.h"

static int64_t member(struct json_text args, const char *key) {
    int64_t number = 0;
    json_text_int64(json_text_member(args, key), &number);
    return number;
}

/* Of c10::DeviceType, these are the CPU, MKL-DNN, IDEEP and meta tensors. */
bool memory_is_hosts(struct json_text args) {
    int64_t type = member(args, "Device Type");
    return type == 0 || type == 2 || type == 5 || type == 14;
}

void memory_of_event(const struct making *making, bool has_failed) {
    struct json_text args = making->event->fields[FIELD_ARGS];
    int64_t bytes = member(args, "Bytes"), device = member(args, "Device Id");
    if (memory_is_hosts(args) || !bytes || bytes < -MAX_MEMORY_BYTES || bytes > MAX_MEMORY_BYTES ||
        device > INT8_MAX)
        return;
    *LIST_APPEND(&making->trace->memory_events) = (struct memory_event_row){
        .action = has_failed  ? MEMORY_OOM
                  : bytes > 0 ? MEMORY_ALLOC
                              : MEMORY_FREE,
        .device = device < 0 ? 0 : device,
        .address = member(args, "Addr"),
        .bytes = bytes < 0 ? -bytes : bytes,
        .allocated_bytes = member(args, "Total Allocated"),
        .reserved_bytes = member(args, "Total Reserved"),
        .device_free_bytes = has_failed ? UNKNOWN_NUMBER : 0,
        .tid = making->pattern->span.tid,
    };
    making->pattern->memory_event = making->trace->memory_events.count;
}
