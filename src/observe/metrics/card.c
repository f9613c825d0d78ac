/* A card's figures, from NVML or HGML. A card that lacks one has no such series. */

#include "base/clock.h"
#include "observe/cards.h"
#include "observe/metrics/meters.h"
#include "observe/nvml_abi.h"

#include <limits.h>
#include <stddef.h>
#include <string.h>

#define MIB 1048576.0
/* GPM refreshes its counters this often. */
#define GPM_LEAST_SPAN_NS (100 * MILLISECOND_NS)
/* For what seldom changes, and for PCIe without GPM, which watches the link for 20 ms a call. */
#define SLOW_INTERVAL_NS (2 * SECOND_NS)

struct nvml {
    int (*by_uuid)(const char *uuid, void **device_ret);
    const char *(*describe)(int result);
    int (*utilisation)(void *device, struct nv_ml_utilisation *utilisation_ret);
    int (*memory)(void *device, struct nv_ml_memory *memory);
    int (*power_limit)(void *device, unsigned *milliwatts_ret);
    int (*default_power_limit)(void *device, unsigned *milliwatts_ret);
    int (*temperature)(void *device, int sensor, unsigned *celsius_ret);
    int (*clock)(void *device, int clock, unsigned *mhz_ret);
    int (*max_clock)(void *device, int clock, unsigned *mhz_ret);
    int (*reasons)(void *device, unsigned long long *reasons_ret);
    int (*pcie)(void *device, int direction, unsigned *kb_per_s_ret);
    int (*fields)(void *device, int count, struct nv_ml_field *fields);
    int (*power)(void *device, unsigned *milliwatts_ret);
    int (*gpm_support)(void *device, struct nv_ml_gpm_support *support);
    int (*gpm_allocate)(void **sample_ret);
    int (*gpm_free)(void *sample);
    int (*gpm_sample)(void *device, void *sample);
    int (*gpm_metrics)(struct nv_ml_gpm_request *request);
};

struct card_state {
    const struct card_library *library;
    struct nvml nvml;
    void *device;
    const char *uuid;
    int64_t next_slow_ns, gpm_sample_ns;
    unsigned power_limit_milliwatts, default_limit_milliwatts, max_clock_mhz; /* 0 if unknown */
    bool has_gpm;
    struct nv_ml_gpm_request gpm; /* its `before` was taken at gpm_sample_ns */
};

/* Stands for a function that the driver lacks. */
static int unsupported(void) {
    return NV_ML_NOT_SUPPORTED;
}

static void bind_nvml(struct nvml *nvml) {
#define FUNCTION(member, name) \
    { name, offsetof(struct nvml, member) }
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {
        FUNCTION(by_uuid, "nvmlDeviceGetHandleByUUID"),
        FUNCTION(describe, "nvmlErrorString"),
        FUNCTION(utilisation, "nvmlDeviceGetUtilizationRates"),
        FUNCTION(memory, "nvmlDeviceGetMemoryInfo_v2"),
        FUNCTION(power, "nvmlDeviceGetPowerUsage"),
        FUNCTION(power_limit, "nvmlDeviceGetEnforcedPowerLimit"),
        FUNCTION(default_power_limit, "nvmlDeviceGetPowerManagementDefaultLimit"),
        FUNCTION(temperature, "nvmlDeviceGetTemperature"),
        FUNCTION(clock, "nvmlDeviceGetClockInfo"),
        FUNCTION(max_clock, "nvmlDeviceGetMaxClockInfo"),
        /* Its name before driver 535, and then its new one. */
        FUNCTION(reasons, "nvmlDeviceGetCurrentClocksThrottleReasons"),
        FUNCTION(reasons, "nvmlDeviceGetCurrentClocksEventReasons"),
        FUNCTION(pcie, "nvmlDeviceGetPcieThroughput"),
        FUNCTION(fields, "nvmlDeviceGetFieldValues"),
        FUNCTION(gpm_support, "nvmlGpmQueryDeviceSupport"),
        FUNCTION(gpm_allocate, "nvmlGpmSampleAlloc"),
        FUNCTION(gpm_free, "nvmlGpmSampleFree"),
        FUNCTION(gpm_sample, "nvmlGpmSampleGet"),
        FUNCTION(gpm_metrics, "nvmlGpmMetricsGet"),
    };
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        void **pointer = (void **)((char *)nvml + functions[i].offset),
             *found = cards_find_function(functions[i].name);
        *pointer = found ? found : *pointer ? *pointer : (void *)unsupported;
    }
}

static void connect_card(struct card_state *card, const char *uuid, struct readings *readings) {
    struct error err;
    const struct card_library *library = card->library = cards_load_library(&err);
    if (!library) {
        readings_trouble(readings, "the card's figures are missing: %.300s", err.message);
        return;
    }
    const struct nvml *nvml = &card->nvml;
    bind_nvml(&card->nvml);
    if (nvml->by_uuid(uuid, &card->device) != NV_ML_SUCCESS) {
        readings_trouble(readings, "%s here does not show the card %s; run gputap where %s lists it",
                         library->name, uuid, library->tool);
        card->device = NULL;
        return;
    }
    card->uuid = uuid;
    if (library->maker == MAKER_PPU) {
        card->nvml.fields = (void *)unsupported;
        readings_trouble(readings, "on a PPU, unit activity and the traffic between cards are not read");
        return;
    }
    struct nv_ml_gpm_support support = {.version = NV_ML_GPM_SUPPORT_VERSION};
    card->has_gpm = nvml->gpm_support(card->device, &support) == NV_ML_SUCCESS && support.is_supported &&
                    nvml->gpm_allocate(&card->gpm.before) == NV_ML_SUCCESS &&
                    nvml->gpm_allocate(&card->gpm.after) == NV_ML_SUCCESS;
    if (!card->has_gpm)
        readings_trouble(readings, "SM and tensor activity need a Hopper or later card, or else --dcgm-url");
}

static void read_gpm(struct card_state *card, struct readings *readings) {
    static const struct {
        unsigned id;
        const char *name;
        double scale;
    } metrics[] = {
        {NV_ML_GPM_SM, "gpu.sm_active_percent", 1},
        {NV_ML_GPM_OCCUPANCY, "gpu.sm_occupancy_percent", 1},
        {NV_ML_GPM_TENSOR, "gpu.tensor_active_percent", 1},
        {NV_ML_GPM_DRAM, "gpu.memory_bandwidth_percent", 1},
        {NV_ML_GPM_FP64, "gpu.fp64_active_percent", 1},
        {NV_ML_GPM_FP32, "gpu.fp32_active_percent", 1},
        {NV_ML_GPM_FP16, "gpu.fp16_active_percent", 1},
        {NV_ML_GPM_PCIE_SENT, "gpu.pcie_sent_bytes_per_s", MIB},
        {NV_ML_GPM_PCIE_RECEIVED, "gpu.pcie_received_bytes_per_s", MIB},
        {NV_ML_GPM_NVLINK_SENT, "gpu.nvlink_sent_bytes_per_s", MIB},
        {NV_ML_GPM_NVLINK_RECEIVED, "gpu.nvlink_received_bytes_per_s", MIB},
    };
    struct nv_ml_gpm_request *request = &card->gpm;
    if (readings->now_ns < card->gpm_sample_ns + GPM_LEAST_SPAN_NS)
        return;
    int result = card->nvml.gpm_sample(card->device, request->after);
    if (result != NV_ML_SUCCESS) {
        readings_trouble(
            readings,
            "SM and tensor activity are missing, as NVML's GPM fails (%s); --dcgm-url may have them",
            card->nvml.describe(result));
        return;
    }
    request->version = NV_ML_GPM_REQUEST_VERSION;
    request->count = COUNT_OF(metrics);
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        request->metrics[i] = (struct nv_ml_gpm_metric){.id = metrics[i].id, .result = NV_ML_NOT_SUPPORTED};
    if (card->gpm_sample_ns && card->nvml.gpm_metrics(request) == NV_ML_SUCCESS)
        for (size_t i = 0; i < COUNT_OF(metrics); i++)
            if (request->metrics[i].result == NV_ML_SUCCESS && request->metrics[i].value >= 0)
                readings_mean(readings, metrics[i].name, card->uuid, card->gpm_sample_ns,
                              request->metrics[i].value * metrics[i].scale);
    void *spare = request->before;
    request->before = request->after;
    request->after = spare;
    card->gpm_sample_ns = readings->now_ns;
}

static void read_links_without_gpm(const struct card_state *card, struct readings *readings) {
    static const char *const nvlink_names[] = {"gpu.nvlink_sent_bytes_per_s",
                                               "gpu.nvlink_received_bytes_per_s"};
    /* That scope stands for all links together. */
    struct nv_ml_field fields[] = {{.id = NV_ML_FIELD_NVLINK_SENT_KIB, .scope = UINT_MAX},
                                   {.id = NV_ML_FIELD_NVLINK_RECEIVED_KIB, .scope = UINT_MAX}};
    if (card->nvml.fields(card->device, COUNT_OF(fields), fields) == NV_ML_SUCCESS)
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            if (fields[i].result == NV_ML_SUCCESS && fields[i].type == NV_ML_VALUE_UINT64)
                readings_rate(readings, nvlink_names[i], card->uuid, fields[i].value, 1024);
}

static void read_slow(struct card_state *card, struct readings *readings) {
    const struct nvml *nvml = &card->nvml;
    unsigned number;
    if (nvml->power_limit(card->device, &number) == NV_ML_SUCCESS)
        card->power_limit_milliwatts = number;
    if (nvml->default_power_limit(card->device, &number) == NV_ML_SUCCESS)
        card->default_limit_milliwatts = number;
    if (nvml->max_clock(card->device, NV_ML_CLOCK_SM, &number) == NV_ML_SUCCESS)
        card->max_clock_mhz = number;
    if (!card->has_gpm && nvml->pcie(card->device, NV_ML_PCIE_SENT, &number) == NV_ML_SUCCESS)
        readings_level(readings, "gpu.pcie_sent_bytes_per_s", card->uuid, number * 1024.0);
    if (!card->has_gpm && nvml->pcie(card->device, NV_ML_PCIE_RECEIVED, &number) == NV_ML_SUCCESS)
        readings_level(readings, "gpu.pcie_received_bytes_per_s", card->uuid, number * 1024.0);
}

static void read_throttling(const struct card_state *card, struct readings *readings) {
    static const struct {
        unsigned bits;
        const char *name;
    } causes[] = {
        {NV_ML_REASON_POWER_CAP, "gpu.throttled_by_power_percent"},
        {NV_ML_REASON_SOFTWARE_THERMAL | NV_ML_REASON_HARDWARE_THERMAL, "gpu.throttled_by_heat_percent"},
        {NV_ML_REASON_HARDWARE | NV_ML_REASON_POWER_BRAKE, "gpu.throttled_by_hardware_percent"},
        {NV_ML_REASON_APPLICATION_CLOCKS | NV_ML_REASON_SYNC_BOOST | NV_ML_REASON_DISPLAY,
         "gpu.throttled_by_setting_percent"},
    };
    unsigned long long reasons;
    if (card->nvml.reasons(card->device, &reasons) == NV_ML_SUCCESS)
        for (size_t i = 0; i < COUNT_OF(causes); i++)
            readings_level(readings, causes[i].name, card->uuid, reasons & causes[i].bits ? 100 : 0);
}

static void read_levels(const struct card_state *card, struct readings *readings) {
    const struct nvml *nvml = &card->nvml;
    struct nv_ml_utilisation busy = {0};
    if (nvml->utilisation(card->device, &busy) == NV_ML_SUCCESS) {
        readings_level(readings, "gpu.utilisation_percent", card->uuid, busy.kernel_percent);
        readings_level(readings, "gpu.memory_busy_percent", card->uuid, busy.memory_percent);
    }
    struct nv_ml_memory memory = {.version = NV_ML_MEMORY_VERSION};
    int result = nvml->memory(card->device, &memory);
    if (result == NV_ML_SUCCESS)
        readings_level(readings, "gpu.memory_used_bytes", card->uuid, (double)memory.used);
    else if (result == NV_ML_CARD_IS_LOST)
        readings_trouble(readings, "%s has lost the card %s; look for an Xid in dmesg", card->library->name,
                         card->uuid);
    unsigned number;
    if (nvml->power(card->device, &number) == NV_ML_SUCCESS)
        readings_level(readings, "gpu.power_watts", card->uuid, number / 1000.0);
    if (nvml->temperature(card->device, NV_ML_SENSOR_GPU, &number) == NV_ML_SUCCESS)
        readings_level(readings, "gpu.temperature_celsius", card->uuid, number);
    if (nvml->clock(card->device, NV_ML_CLOCK_SM, &number) == NV_ML_SUCCESS)
        readings_level(readings, "gpu.sm_clock_mhz", card->uuid, number);
    if (nvml->clock(card->device, NV_ML_CLOCK_MEMORY, &number) == NV_ML_SUCCESS)
        readings_level(readings, "gpu.memory_clock_mhz", card->uuid, number);
}

static void read_card(void *state, const char *uuid, struct readings *readings) {
    struct card_state *card = state;
    if (!card->device && !*readings->trouble)
        connect_card(card, uuid, readings);
    if (!card->device)
        return;
    readings->now_ns = clock_now_ns();
    if (card->has_gpm)
        read_gpm(card, readings);
    else
        read_links_without_gpm(card, readings);
    read_levels(card, readings);
    read_throttling(card, readings);
    if (readings->now_ns >= card->next_slow_ns) {
        read_slow(card, readings);
        card->next_slow_ns = readings->now_ns + SLOW_INTERVAL_NS;
    }
    /* Each time, so that a process which joins later, or a few steps of a capture, have them too. */
    if (card->power_limit_milliwatts)
        readings_level(readings, "gpu.power_limit_watts", uuid, card->power_limit_milliwatts / 1000.0);
    if (card->default_limit_milliwatts)
        readings_level(readings, "gpu.default_power_limit_watts", uuid,
                       card->default_limit_milliwatts / 1000.0);
    if (card->max_clock_mhz)
        readings_level(readings, "gpu.max_sm_clock_mhz", uuid, card->max_clock_mhz);
}

static void close_card(void *state) {
    const struct card_state *card = state;
    if (card->gpm.before)
        card->nvml.gpm_free(card->gpm.before);
    if (card->gpm.after)
        card->nvml.gpm_free(card->gpm.after);
}

const struct meter_kind card_meter = {
    .subject = "NVML",
    .interval_ns = 250 * MILLISECOND_NS,
    .least_span_ns = GPM_LEAST_SPAN_NS,
    .state_size = sizeof(struct card_state),
    .read = read_card,
    .close = close_card,
};
