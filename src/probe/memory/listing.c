/* What the caching allocator held before the recording, from its own snapshot. */

#include "probe/memory/allocator.h"
#include "probe/memory/records.h"
#include "probe/python/api.h"
#include "store/memory/settings.h"

#include <stdlib.h>

/* The GIL is held for about 0.6 µs for each. */
#define MAX_LISTED 50000
#define ONE_TOTAL "older tensors are one total, and segments are unknown"

static py_object *entry(py_object *dict, const char *key) {
    return py_is(dict, py.PyDict_Type) ? py.PyDict_GetItemString(dict, key) : NULL;
}

static uint64_t as_number(py_object *value) {
    return py_is(value, py.PyLong_Type) ? (uint64_t)py.PyLong_AsLongLong(value) : 0;
}

static const char *as_text(py_object *value) {
    return (py_is(value, py.PyUnicode_Type) ? py.PyUnicode_AsUTF8(value) : NULL) ?: "";
}

static ssize_t length_of(py_object *list) {
    return py_is(list, py.PyList_Type) ? py.PyList_Size(list) : 0;
}

/* A new reference, or NULL. */
static py_object *call(py_object *names, const char *function) {
    py_object *callable = entry(names, function);
    py_object *result = callable ? py.PyObject_CallFunction(callable, NULL) : NULL;
    py.PyErr_Clear();
    return result;
}

/* -1 if the job has put another allocator in its place. */
static int64_t count_parts(py_object *bindings) {
    static const char *const kinds[] = {"active", "inactive_split", "segment"};
    PY_OWNED *devices = call(bindings, "_cuda_getDeviceCount");
    py_object *get_stats = entry(bindings, "_cuda_memoryStats");
    int64_t count = 0;
    for (int device = 0; get_stats && device < (int)as_number(devices); device++) {
        PY_OWNED *stats = py.PyObject_CallFunction(get_stats, "i", device);
        if (!stats)
            return -1;
        for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
            count += (int64_t)as_number(entry(entry(entry(stats, kinds[i]), "all"), "current"));
    }
    return count;
}

/* A block that only waits for another stream has been reported free already. */
static void send_segment(py_object *segment) {
    bool is_small = strcmp(as_text(entry(segment, "segment_type")), "small") == 0;
    struct memory_record record = {
        .kind = as_number(entry(segment, "is_expandable")) ? MEMORY_RECORD_HAS_MAPPING
                                                           : MEMORY_RECORD_HAS_SEGMENT,
        .flags = is_small ? MEMORY_FLAG_SMALL : 0,
        .device = as_number(entry(segment, "device")),
        .event = {.address = as_number(entry(segment, "address")),
                  .bytes = as_number(entry(segment, "total_size")),
                  .stream = as_number(entry(segment, "stream"))},
    };
    py_object *pool = entry(segment, "segment_pool_id"), *blocks = entry(segment, "blocks");
    for (ssize_t i = 0; i < 2 && py_is(pool, py.PyTuple_Type) && i < py.PyTuple_Size(pool); i++)
        record.event.pool[i] = as_number(py.PyTuple_GetItem(pool, i));
    memory_send(&record);
    record.kind = MEMORY_RECORD_HAS_BLOCK;
    PY_OWNED *size = py.PyUnicode_InternFromString("size");
    PY_OWNED *state = py.PyUnicode_InternFromString("state");
    for (ssize_t i = 0; size && state && i < length_of(blocks); i++) {
        py_object *block = py.PyList_GetItem(blocks, i);
        record.event.bytes = as_number(py.PyDict_GetItem(block, size));
        if (strcmp(as_text(py.PyDict_GetItem(block, state)), "active_allocated") == 0)
            memory_send(&record);
        record.event.address += record.event.bytes;
    }
}

static void send_settings(py_object *settings) {
    py_object *name, *value;
    for (ssize_t at = 0; py_is(settings, py.PyDict_Type) && py.PyDict_Next(settings, &at, &name, &value);) {
        PY_OWNED *text = py_is(value, py.PyDict_Type) ? NULL : py.PyObject_Str(value);
        if (text)
            memory_send_setting(as_text(name), as_text(text));
    }
}

/* The first that is set wins, whole. It is sent last, as a snapshot always names the first. */
static void send_variable(void) {
    static const char *const variables[] = {MEMORY_SETTING_VARIABLES};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *value = getenv(variables[i]);
        if (value) {
            memory_send_setting(variables[i], value);
            return;
        }
    }
}

/* Its many dictionaries must not set off a collection of the job's whole heap. */
static bool send_snapshot(py_object *bindings) {
    PY_OWNED *gc = py_builtin_module("gc");
    py_object *collector = py_is(gc, py.PyModule_Type) ? py.PyModule_GetDict(gc) : NULL;
    PY_OWNED *was_enabled = call(collector, "isenabled");
    py.Py_DecRef(call(collector, "disable"));
    py_object *snapshot = call(bindings, "_cuda_memorySnapshot"),
              *take = entry(bindings, "_cuda_memorySnapshot");
    if (!snapshot && take) /* later releases want the id of a pool */
        snapshot = py.PyObject_CallFunction(take, "O", py._Py_NoneStruct);
    py.PyErr_Clear();
    py_object *segments = entry(snapshot, "segments");
    for (ssize_t i = 0; i < length_of(segments); i++)
        send_segment(py.PyList_GetItem(segments, i));
    send_settings(entry(snapshot, "allocator_settings"));
    py.Py_DecRef(snapshot);
    if (as_number(was_enabled))
        py.Py_DecRef(call(collector, "enable"));
    return segments;
}

static const char *send_listing(void) {
    py_object *bindings = py_module_names("torch._C");
    /* The allocator is loaded early in `import torch`, long before torch.cuda. */
    if (!py_module_names("torch") && !py_module_names("torch.cuda"))
        return "the job does not use PyTorch from Python, so " ONE_TOTAL;
    /* Asking anything more would set CUDA up. Until then, the allocator holds nothing. */
    bool is_initialised = as_number(entry(py_module_names("torch.cuda"), "_initialized"));
    int64_t parts = is_initialised ? count_parts(bindings) : 0;
    if (parts < 0)
        return NULL;
    if (parts > 0) {
        PY_OWNED *has_history = call(bindings, "_cuda_isHistoryEnabled");
        if (as_number(has_history))
            return "the job records its own allocator history, which a listing would add to, so " ONE_TOTAL
                   "; its own snapshot has them";
        if (parts > MAX_LISTED)
            return "listing the allocator's more than 50,000 blocks would hold the job up, so " ONE_TOTAL;
        if (!has_history || !send_snapshot(bindings))
            return "this release of PyTorch cannot be asked for its blocks, so " ONE_TOTAL;
    }
    memory_send(&(struct memory_record){.kind = MEMORY_RECORD_LISTED});
    return NULL;
}

const char *allocator_begin_with_listing(void) {
    if (!allocator_begin())
        return NULL;
    const char *problem = send_listing();
    py.PyErr_Clear();
    send_variable();
    return problem;
}
