#include "store/manifest.h"

#include "base/text.h"
#include "store/row_list.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void process_info_free(struct process_info *process) {
    LIST_EACH (source, &process->sources) {
        free(source->name);
        free(source->reason);
    }
    LIST_EACH (device, &process->devices) {
        free(device->name);
        free(device->uuid);
    }
    free(process->budget.bursts.items);
    free(process->sources.items);
    free(process->devices.items);
    free(process->host);
    free(process->command);
    free(process->python_version);
    free(process->pod);
    free(process->container);
    free(process->origin_file);
    free(process->origin_format);
    free(process->end_reason);
    free(process->detach_note);
}

static void mend(char **text) {
    char *raw = *text;
    *text = raw ? text_valid_utf8(raw) : NULL;
    free(raw);
}

void process_info_mend_texts(struct process_info *process) {
    LIST_EACH (device, &process->devices) {
        mend(&device->name);
        mend(&device->uuid);
    }
    mend(&process->host);
    mend(&process->command);
    mend(&process->python_version);
    mend(&process->pod);
    mend(&process->origin_file);
}

void manifest_free(struct manifest *manifest) {
    LIST_EACH (host, &manifest->hosts)
        free(host->name);
    LIST_EACH (process, &manifest->processes)
        process_info_free(process);
    LIST_EACH (warning, &manifest->warnings)
        free(*warning);
    free(manifest->hosts.items);
    free(manifest->processes.items);
    free(manifest->warnings.items);
    free(manifest->gputap_version);
    *manifest = (struct manifest){0};
}

struct source_info *process_find_source(const struct process_info *process, const char *name) {
    LIST_EACH (source, &process->sources)
        if (source->name && strcmp(source->name, name) == 0)
            return source;
    return NULL;
}

const char *source_state_name(enum source_state state) {
    static const char *const names[] = {"off", "on", "unavailable"};
    return names[state];
}

const char *detach_state_name(enum detach_state state) {
    static const char *const names[] = {"not_needed", "clean", "pending"};
    return names[state];
}

bool process_has_events(const struct process_info *process, const char *source) {
    const struct source_info *info = process_find_source(process, source);
    return info && (info->events || info->dropped);
}

bool process_has_gpu(const struct process_info *process) {
    return process->devices.count || process_has_events(process, "kernels") ||
           process_has_events(process, "memory");
}

bool process_is_snapshot(const struct process_info *process) {
    return process->origin_format && strcmp(process->origin_format, SNAPSHOT_FORMAT) == 0;
}

const struct burst_info *process_find_burst(const struct process_info *process, int64_t time_ns) {
    const struct budget_info *budget = &process->budget;
    if (!budget->bursts.count || time_ns < budget->bursts.items[0].start_ns)
        return NULL;
    return &budget->bursts.items[LIST_LAST_UNTIL(&budget->bursts, start_ns, time_ns)];
}

int64_t process_recorded_ns(const struct process_info *process, int64_t start_ns, int64_t end_ns) {
    const struct budget_info *budget = &process->budget;
    int64_t recorded_ns = 0;
    if (!budget->limit_ppm)
        return __builtin_sub_overflow(end_ns, start_ns, &recorded_ns) ? 0 : recorded_ns;
    for (size_t i = LIST_LAST_UNTIL(&budget->bursts, start_ns, start_ns);
         i < budget->bursts.count && budget->bursts.items[i].start_ns < end_ns; i++) {
        const struct burst_info *burst = &budget->bursts.items[i];
        int64_t from_ns = MAX(start_ns, burst->start_ns), to_ns = MIN(end_ns, burst->end_ns);
        recorded_ns += to_ns > from_ns ? to_ns - from_ns : 0;
    }
    return recorded_ns;
}

int64_t process_duration_ns(const struct process_info *process) {
    return process_recorded_ns(process, process->start_ns, process->end_ns);
}

const struct host_info *process_find_host(const struct manifest *manifest,
                                          const struct process_info *process) {
    LIST_EACH (host, &manifest->hosts)
        if (host->name && process->host && strcmp(host->name, process->host) == 0)
            return host;
    return NULL;
}

int64_t process_clock_offset_ns(const struct manifest *manifest, const struct process_info *process) {
    if (process->origin_format || process->clock_offset_ns)
        return process->clock_offset_ns;
    const struct host_info *host = process_find_host(manifest, process);
    return host ? host->anchor_realtime_ns - host->anchor_monotonic_ns + host->clock_offset_ns : 0;
}
