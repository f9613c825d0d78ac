#include "probe/gpu/nvidia/driver.h"

#include "probe/channel.h"
#include "probe/gpu/gate.h"
#include "probe/gpu/nvidia/abi.h"
#include "probe/libraries.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

static struct {
    void *library;
    int (*get_version)(int *version_ret);
    int (*count_devices)(int *count_ret);
    int (*get_name)(char *name_ret, int size, int device);
    int (*get_uuid)(uint8_t *uuid_ret, int device);
    int (*get_total_memory)(size_t *bytes_ret, int device);
    int (*get_primary_state)(int device, unsigned *flags_ret, int *active_ret);
} driver;

bool driver_is_loaded(void) {
    char path[PATH_MAX];
    if (!driver.library && libraries_find("libcuda.so*", path, sizeof path))
        driver.library = libraries_open(path, RTLD_NOLOAD);
    return driver.library;
}

/* The per-thread default stream has one handle for all threads. Nothing else can be captured as null. */
static uint64_t stream_identity(const struct hook_call *call) {
    return call->words[0] <= NV_STREAM_PER_THREAD ? (uint64_t)pthread_self() : call->words[0];
}

static uint64_t pass_begin_capture(const struct hook_call *call) {
    gate_enter();
    uint64_t result = hook_forward(call);
    if ((int)result == NV_SUCCESS)
        gate_capture_began(stream_identity(call));
    gate_leave();
    return result;
}

/* A capture that was invalidated ends too, with an error. Only the wrong thread cannot end one. */
static uint64_t pass_end_capture(const struct hook_call *call) {
    gate_enter();
    uint64_t result = hook_forward(call);
    gate_capture_ended(stream_identity(call));
    gate_leave();
    return result;
}

/* The first match wins. Variants of a function differ in their suffix. */
static const struct {
    const char *prefix;
    hook_handler *handler;
    bool essential;
} routes[] = {
    {"cuStreamBeginCaptureToCig", gate_pass_call, false},
    {"cuStreamBeginCapture", pass_begin_capture, true},
    {"cuStreamEndCapture", pass_end_capture, true},
    {"cuStreamDestroy", pass_end_capture, false},
    {"cuStreamSynchronize", gate_pass_wait, false},
    {"cuEventSynchronize", gate_pass_wait, false},
    {"cuCtxSynchronize", gate_pass_wait, false},
    {"cuLaunch", gate_pass_call, true},
    {"cuGraphLaunch", gate_pass_call, true},
    {"cuGraphExec", gate_pass_call, true},
    {"cuMemcpy", gate_pass_call, true},
    {"cuMemset", gate_pass_call, true},
    {"cu", gate_pass_call, false},
};

/* Each function that libcuda exports compares a word with 0x321cba00, its mark for "shut down", and then
 * goes through a pointer of its own in libcuda's data. Every caller passes there: a shared or static
 * runtime, cuBLAS, Triton, and whoever got the address from cuGetProcAddress. */
static void **find_dispatch_slot(const unsigned char *code, size_t size) {
    enum { PROLOGUE = 48, ARGUMENT_COPYING = 128, CMP_SIZE = 10, CALL_SIZE = 6 };
    static const unsigned char mark[] = {0x00, 0xba, 0x1c, 0x32};
    const unsigned char *found = memmem(code, size < PROLOGUE ? size : PROLOGUE, mark, sizeof mark);
    if (!found || found < code + CMP_SIZE - sizeof mark || memcmp(found - 6, "\x81\x3d", 2) != 0)
        return NULL;
    for (const unsigned char *at = found + sizeof mark;
         at < found + ARGUMENT_COPYING && at + CALL_SIZE <= code + size; at++) {
        if (at[0] != 0xff || (at[1] != 0x15 && at[1] != 0x25)) /* call or jmp *offset(%rip) */
            continue;
        int32_t offset;
        memcpy(&offset, at + 2, sizeof offset);
        void **slot = (void **)(at + CALL_SIZE + offset);
        if ((uintptr_t)slot % sizeof *slot == 0 && libraries_memory_kind(slot) == MEMORY_DATA &&
            libraries_memory_kind(*slot) == MEMORY_CODE)
            return slot;
    }
    return NULL;
}

static void **dbg_slots[2000];
static void *dbg_vals[2000];
static int dbg_n;
void driver_check_slots(const char *when) {
    int changed = 0;
    for (int i = 0; i < dbg_n; i++)
        changed += *dbg_slots[i] != dbg_vals[i];
    if (changed || session->orders.experiment & 128)
        fprintf(stderr, "%s: %d slots, %d changed\n", when, dbg_n, changed);
}

static void gate_function(const char *name, const unsigned char *code, size_t size, void *context) {
    const char **ungated = context;
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++) {
        if (strncmp(name, routes[i].prefix, strlen(routes[i].prefix)) != 0)
            continue;
        void **slot = find_dispatch_slot(code, size);
        if (!(slot && hook_install(slot, routes[i].handler)) && routes[i].essential)
            *ungated = name;
        if (slot) {
            dbg_slots[dbg_n] = slot;
            dbg_vals[dbg_n++] = *slot;
        }
        return;
    }
}

bool driver_install_gate(char *why) {
    driver.get_version = libraries_symbol(driver.library, "cuDriverGetVersion");
    driver.count_devices = libraries_symbol(driver.library, "cuDeviceGetCount");
    driver.get_name = libraries_symbol(driver.library, "cuDeviceGetName");
    driver.get_uuid = libraries_symbol(driver.library, "cuDeviceGetUuid_v2");
    driver.get_total_memory = libraries_symbol(driver.library, "cuDeviceTotalMem_v2");
    driver.get_primary_state = libraries_symbol(driver.library, "cuDevicePrimaryCtxGetState");
    if (!driver.get_version || !driver.count_devices || !driver.get_name || !driver.get_uuid ||
        !driver.get_total_memory || !driver.get_primary_state) {
        channel_explain(why, "the job's CUDA driver is too old; gputap needs one for CUDA 12 or later");
        return false;
    }
    const char *ungated = NULL;
    dbg_n = 0;
    libraries_each_export(driver.library, gate_function, &ungated);
    if (ungated)
        channel_explain(
            why,
            "gputap does not recognise this CUDA driver's %s, so it could not stop tracing safely "
            "and does not start; update gputap, or use a driver that docs/support.md lists",
            ungated);
    return !ungated;
}

bool driver_is_initialised(void) {
    int count;
    return driver.count_devices(&count) == NV_SUCCESS;
}

int driver_cuda_major(void) {
    int version = 0;
    driver.get_version(&version);
    return version / 1000;
}

void driver_describe_devices(struct session_device *devices) {
    int count = 0;
    driver.count_devices(&count);
    for (int id = 0; id < count && id < SESSION_MAX_DEVICES; id++) {
        struct session_device *device = &devices[id];
        unsigned flags;
        int active = 0;
        driver.get_primary_state(id, &flags, &active);
        if (!device->memory_total_bytes) {
            size_t bytes = 0;
            driver.get_name(device->name, sizeof device->name, id);
            driver.get_uuid(device->uuid, id);
            driver.get_total_memory(&bytes, id);
            device->memory_total_bytes = bytes;
        }
        device->in_use |= active;
    }
}

void driver_sync_experiment(void) {
    int (*retain)(void **, int) = dlsym(driver.library, "cuDevicePrimaryCtxRetain");
    int (*release)(int) = dlsym(driver.library, "cuDevicePrimaryCtxRelease_v2");
    int (*set)(void *) = dlsym(driver.library, "cuCtxSetCurrent");
    int (*sync)(void) = dlsym(driver.library, "cuCtxSynchronize");
    void *ctx;
    retain(&ctx, 0);
    set(ctx);
    int r = sync();
    if (r)
        fprintf(stderr, "sync gave %d\n", r);
    release(0);
}
