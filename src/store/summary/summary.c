#include "store/summary/summary.h"

#include "base/cleanup.h"
#include "store/cursor.h"
#include "store/profile_internal.h"
#include "store/summary/calls.h"
#include "store/summary/collectives.h"
#include "store/summary/devices.h"
#include "store/summary/gaps.h"
#include "store/summary/kernels.h"
#include "store/summary/quantiles.h"
#include "store/summary/steps/steps.h"

#include <stdlib.h>
#include <string.h>

/* The GPU's clock is converted to the host's, so work can seem to start a little before its launch. */
#define CLOCK_SKEW_NS 20000000

static int summarise_python(struct profile *profile, size_t process, struct row_list *rows,
                            struct error *err) {
    struct tally stacks = {0};
    struct cursor *cursor = cursor_open(profile, process, TABLE_PYTHON_SAMPLES, CURSOR_ANY_ORDER);
    for (const struct python_sample_row *sample; (sample = cursor_next(cursor));) {
        uint32_t key[] = {sample->tid, sample->stack_id};
        struct python_summary_row *row = TALLY_ROW(&stacks, struct python_summary_row, key);
        row->tid = sample->tid;
        row->stack_id = sample->stack_id;
        row->samples++;
        row->total_ns += sample->weight_ns;
        row->on_cpu_ns += sample->on_cpu ? sample->weight_ns : 0;
        row->gil_ns += sample->holds_gil ? sample->weight_ns : 0;
    }
    *rows = tally_take_rows(&stacks);
    return cursor_close(cursor, err);
}

/* One walk through time over the GPU's events, the calls that launched them, and the Python samples. */
struct sweep {
    struct cursor *call_cursor, *sample_cursor, *span_cursor;
    const struct span_row *next_span;
    struct steps *steps;
    struct collectives *collectives;
    const struct api_call_row *next_call;
    const struct python_sample_row *next_sample;
    struct calls calls;
    struct devices devices;
    struct kernels kernels;
    struct gaps gaps;
    uint32_t last_launcher;
    int64_t first_call_ns;
};

static void take_calls(struct sweep *sweep, int64_t until_ns) {
    for (; sweep->next_span && sweep->next_span->start_ns - CLOCK_SKEW_NS <= until_ns;
         sweep->next_span = cursor_next(sweep->span_cursor)) {
        if (sweep->next_span->kind == SPAN_STEP)
            steps_add_mark(sweep->steps, sweep->next_span);
        if (sweep->next_span->collective)
            collectives_add_span(sweep->collectives, sweep->next_span);
    }
    for (; sweep->next_call && sweep->next_call->start_ns - CLOCK_SKEW_NS <= until_ns;
         sweep->next_call = cursor_next(sweep->call_cursor))
        calls_add(&sweep->calls, sweep->next_call);
}

static void take_samples(struct sweep *sweep, int64_t before_ns) {
    for (; sweep->next_sample && sweep->next_sample->time_ns < before_ns;
         sweep->next_sample = cursor_next(sweep->sample_cursor))
        gaps_add_sample(&sweep->gaps, &sweep->devices, sweep->next_sample);
}

static void take_event(struct sweep *sweep, const struct gpu_event_row *event) {
    take_calls(sweep, event->start_ns);
    take_samples(sweep, event->start_ns);
    const struct launch *launch = calls_link(&sweep->calls, event);
    if (launch)
        sweep->last_launcher = launch->tid;
    struct device_sweep *device = devices_find(&sweep->devices, event);
    if (event->start_ns > device->row.end_ns)
        gaps_close(&sweep->gaps, &sweep->devices, device, event, launch);
    enum gpu_class class = kernels_add(&sweep->kernels, event);
    device_add(device, event, class, launch);
    device->row.unlaunched_kernels +=
        !launch && event->kind == GPU_EVENT_KERNEL && event->start_ns >= sweep->first_call_ns;
    steps_add_work(sweep->steps, event, class, launch);
    if (class == GPU_CLASS_COMM)
        collectives_add_work(sweep->collectives, event, launch);
}

int summary_derive(struct profile *profile, size_t process, const struct names *names,
                   struct summary *summary, struct error *err) {
    struct row_list *tables = summary->tables;
    if (summarise_python(profile, process, &tables[TABLE_PYTHON_SUMMARY], err) < 0)
        return -1;
    struct sweep sweep = {
        .call_cursor = cursor_open(profile, process, TABLE_API_CALLS, CURSOR_BY_TIME),
        .sample_cursor = cursor_open(profile, process, TABLE_PYTHON_SAMPLES, CURSOR_BY_TIME),
        .span_cursor = cursor_open(profile, process, TABLE_SPANS, CURSOR_BY_TIME),
        .kernels.names = names,
        .steps = steps_start(names),
        .collectives = collectives_start(names),
    };
    sweep.next_span = cursor_next(sweep.span_cursor);
    sweep.next_call = cursor_next(sweep.call_cursor);
    sweep.next_sample = cursor_next(sweep.sample_cursor);
    sweep.first_call_ns = sweep.next_call ? sweep.next_call->start_ns : 0;
    gaps_start(&sweep.gaps, &tables[TABLE_PYTHON_SUMMARY]);

    struct cursor *events = cursor_open(profile, process, TABLE_GPU_EVENTS, CURSOR_BY_TIME);
    for (const struct gpu_event_row *event; (event = cursor_next(events));)
        if (row_times_are_valid(event->start_ns, event->end_ns))
            take_event(&sweep, event);
    take_calls(&sweep, INT64_MAX);
    const struct source_info *kernels =
        process_find_source(&profile->manifest.processes.items[process], "kernels");
    if (kernels && sweep.devices.sweeps.rows.count)
        take_samples(&sweep, kernels->end_ns);

    tables[TABLE_TRAILING_STACKS] = gaps_trailing_stacks(&sweep.gaps, &sweep.devices, sweep.last_launcher);
    gaps_finish(&sweep.gaps, &tables[TABLE_GPU_GAPS], &tables[TABLE_IDLE_STACKS]);
    tables[TABLE_DEVICE_SUMMARY] = devices_finish(&sweep.devices);
    tables[TABLE_API_SUMMARY] = calls_finish(&sweep.calls);
    int status = cursor_close(events, err);
    status |= cursor_close(sweep.call_cursor, err);
    status |= cursor_close(sweep.sample_cursor, err);
    status |= cursor_close(sweep.span_cursor, err);
    status |= steps_finish(sweep.steps, profile, process, &sweep.kernels, &tables[TABLE_STEP_SUMMARY], err);
    status |= collectives_finish(sweep.collectives, profile, process, &tables[TABLE_COLLECTIVE_EVENTS], err);
    if (status == 0)
        status = quantiles_find(profile, process, &sweep.kernels, err);
    tables[TABLE_KERNEL_SUMMARY] = kernels_finish(&sweep.kernels);
    return status;
}

static bool is_stored(const struct profile *profile, size_t process) {
    bool stored = profile->state == PROFILE_COMPLETE;
    for (enum table_id table = FIRST_SUMMARY_TABLE; table < TABLE_COUNT; table++)
        stored &= profile->manifest.processes.items[process].tables[table].listed;
    return stored;
}

/* `names` may be NULL. */
static int derive_once(struct profile *profile, size_t process, const struct names *names,
                       struct error *err) {
    struct summary **derived = &profile->places[process].derived;
    if (*derived)
        return 0;
    AUTO(names_free) struct names loaded = {0};
    AUTO(summary_free) struct summary summary = {0};
    if ((!names && names_load(profile, process, &loaded, err) < 0) ||
        summary_derive(profile, process, names ? names : &loaded, &summary, err) < 0)
        return -1;
    *derived = must_calloc(1, sizeof **derived);
    **derived = summary;
    summary = (struct summary){0};
    return 0;
}

int summary_load_table(struct profile *profile, size_t process, enum table_id table, struct row_list *rows,
                       struct error *err) {
    if (is_stored(profile, process))
        return cursor_load(profile, process, table, rows, err);
    if (derive_once(profile, process, NULL, err) < 0)
        return -1;
    const struct row_list *kept = &profile->places[process].derived->tables[table];
    size_t row_size = schema[table].row_size;
    for (size_t i = 0; i < kept->count; i++)
        memcpy(row_list_append(rows, row_size), (const char *)kept->items + i * row_size, row_size);
    return 0;
}

int summary_get(struct profile *profile, size_t process, const struct names *names, struct summary *summary,
                struct error *err) {
    if (!is_stored(profile, process) && derive_once(profile, process, names, err) < 0)
        return -1;
    for (enum table_id table = FIRST_SUMMARY_TABLE; table < TABLE_COUNT; table++)
        if (summary_load_table(profile, process, table, &summary->tables[table], err) < 0)
            return -1;
    return 0;
}

void summary_free(struct summary *summary) {
    for (size_t table = 0; table < TABLE_COUNT; table++)
        free(summary->tables[table].items);
    *summary = (struct summary){0};
}
