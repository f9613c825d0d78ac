#include "import/checks.h"

#include "base/cleanup.h"
#include "base/units.h"
#include "store/summary/summary.h"

#include <string.h>

/* Ranks tend to lack the same. */
#define MAX_TOLD 3

static bool has_events(const struct process_info *process, const char *name) {
    const struct source_info *source = process_find_source(process, name);
    return source && (source->events || source->dropped);
}

/* A file may hold helper processes beside those that use a GPU. */
static bool file_has_gpu_events(const struct manifest *manifest, const char *file) {
    LIST_EACH (process, &manifest->processes)
        if (has_events(process, "kernels") && process->origin_file && strcmp(process->origin_file, file) == 0)
            return true;
    return false;
}

static void warn_of_no_gpu_events(struct profile *profile, const struct process_info *process) {
    const char *why = has_events(process, "cuda")
                          ? "It has calls into the GPU's runtime, so CUPTI may have failed to start, another "
                            "profiler may have held it, or the work had not finished when the trace ended"
                          : "Either the job used none, or GPU tracing was off (torch.profiler needs "
                            "ProfilerActivity.CUDA), or CUPTI was missing or held by another profiler";
    profile_warn(profile, must_format("%s: has no GPU events, so it says nothing of how busy a GPU was. %s",
                                      process->origin_file, why));
}

static const char *why_no_launch(const struct process_info *process, int64_t count, int64_t early) {
    if (!has_events(process, "cuda"))
        return "it holds no runtime calls";
    if (early == count)
        return "the launch came before tracing began";
    return early ? "the launch came before tracing began, or the call or the correlation id is missing"
                 : "the call or the correlation id is missing";
}

static int warn_of_missing_launches(struct profile *profile, size_t index, size_t *found, struct error *err) {
    const struct process_info *process = &profile_manifest(profile)->processes.items[index];
    struct row_list devices = {0};
    int status = summary_load_table(profile, index, TABLE_DEVICE_SUMMARY, &devices, err);
    int64_t count = 0, early = 0;
    for (EACH_ROW(const struct device_summary_row, device, &devices)) {
        count += device->unlaunched_kernels;
        early += device->early_kernels;
    }
    free(devices.items);
    if (count && ++*found <= MAX_TOLD)
        profile_warn(profile,
                     must_format("%s: %s kernel%s no launch call in the trace: %s. Such kernels count as GPU "
                                 "time, but lead back to no call or line",
                                 process->origin_file, units_count(count).text,
                                 count == 1 ? " has" : "s have", why_no_launch(process, count, early)));
    return status;
}

static void warn_of_more(struct profile *profile, size_t found, const char *what) {
    if (found > MAX_TOLD)
        profile_warn(profile, must_format("%s in %zu more of the processes too", what, found - MAX_TOLD));
}

static void warn_of_repeats(struct profile *profile) {
    AUTO(intern_free) struct intern_table seen = {0};
    const struct process_info *first = NULL;
    size_t repeats = 0;
    LIST_EACH (process, &profile_manifest(profile)->processes) {
        int64_t key[] = {process->pid, process->rank, process->start_ns, process->end_ns,
                         process->clock_offset_ns};
        bool is_new;
        intern_add(&seen, key, sizeof key, &is_new);
        if (!is_new && process->end_ns > process->start_ns && !repeats++)
            first = process;
    }
    if (first)
        profile_warn(profile, must_format("the inputs seem to hold the same process twice (%zu of them, the "
                                          "first from %s), and both count; name only one copy",
                                          repeats, first->origin_file ? first->origin_file : "a capture"));
}

int checks_warn(struct profile *profile, struct error *err) {
    size_t without_launches = 0, without_gpu = 0;
    const struct manifest *manifest = profile_manifest(profile);
    /* Each must be derived anyway. */
    if (!profile_is_whole(profile))
        summary_prefetch(profile, (struct process_range){0, manifest->processes.count});
    for (size_t i = 0; i < manifest->processes.count; i++) {
        const struct process_info *process = &manifest->processes.items[i];
        if (!process->origin_file)
            continue;
        if (has_events(process, "kernels")) {
            if (warn_of_missing_launches(profile, i, &without_launches, err) < 0)
                return -1;
        } else if (!file_has_gpu_events(manifest, process->origin_file) && ++without_gpu <= MAX_TOLD) {
            warn_of_no_gpu_events(profile, process);
        }
    }
    warn_of_repeats(profile);
    warn_of_more(profile, without_launches, "kernels have no launch call");
    warn_of_more(profile, without_gpu, "there are no GPU events");
    return 0;
}
