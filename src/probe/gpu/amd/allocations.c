#include "probe/gpu/amd/allocations.h"

#include "probe/gpu/amd/runtime.h"
#include "probe/memory/driver.h"

#define MAPPED_HANDLE_AT 24

void hip_allocations_report(const struct hip_call_shape *shape, const struct amd_call_data *data) {
    enum memory_record_kind kind = shape->memory_kind;
    bool ends = kind == MEMORY_RECORD_FREE || kind == MEMORY_RECORD_RELEASE || kind == MEMORY_RECORD_UNMAP;
    if (ends != (data->phase == AMD_PHASE_ENTER) || !memory_records_this_thread())
        return;
    struct memory_record record = {
        .kind = kind,
        .flags = shape->memory_flags,
        .device = runtime_current_device(),
        .event = {.address = hip_call_address(shape, data), .bytes = hip_call_bytes(shape, data)},
    };
    /* A free need not be of the thread's own card, nor of a block that was seen to begin. */
    if (kind == MEMORY_RECORD_FREE && record.event.address)
        runtime_describe_block(record.event.address, &record.event.bytes, &record.device);
    if (kind == MEMORY_RECORD_MAP)
        record.event.handle = ARGUMENT(uint64_t, data, MAPPED_HANDLE_AT);
    if (hip_call_result(shape, data) != AMD_SUCCESS)
        record.kind = MEMORY_RECORD_REFUSED;
    else if (!record.event.address)
        return;
    memory_driver_report(record);
}
