/* Each counted call, for SQL. */

#include "store/flops/table.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "store/columns.h"
#include "store/flops/calls.h"
#include "store/flops/peaks.h"

#include <math.h>

struct call_row {
    uint32_t process, tid;
    const char *name;
    struct flops_key key;
    int64_t start_ns, device, flops, time_ns;
    double flops_per_second, peak_share;
};

#define ROW struct call_row
static const struct column flops_by_call[] = {
    COLUMN(process),          COLUMN(name),       COLUMN(start_ns), COLUMN(tid),
    FLOPS_KEY_COLUMNS,        COLUMN(device),     COLUMN(flops),    COLUMN(time_ns),
    COLUMN(flops_per_second), COLUMN(peak_share),
};
#undef ROW

struct listing {
    struct counted_calls calls;
    const struct row_output *output;
};

static void write_call(void *context, const struct counted_call *call) {
    const struct listing *listing = context;
    const struct counted_calls *calls = &listing->calls;
    if (!call->key.is_counted)
        return;
    double rate = call->time_ns ? (double)call->flops * SECOND_NS / (double)call->time_ns : NAN;
    double peak =
        peak_flops_per_second(&profile_manifest(calls->profile)->processes.items[calls->process], &call->key);
    struct call_row row = {
        .process = calls->process,
        .tid = call->tid,
        .name = names_text(calls->names, call->key.name),
        .key = call->key,
        .start_ns = call->start_ns,
        .device = call->key.timed_on == TIMED_ON_GPU ? call->key.device : NULL_NUMBER,
        .flops = call->flops,
        .time_ns = call->key.timed_on == TIMED_NOWHERE ? NULL_NUMBER : call->time_ns,
        .flops_per_second = rate,
        .peak_share = peak ? rate / peak : NAN,
    };
    listing->output->add(listing->output->context, &row);
}

static int list_process(struct profile *profile, size_t process, const struct row_output *output,
                        struct error *err) {
    AUTO(names_free) struct names names = {0};
    if (names_load(profile, process, &names, err) < 0)
        return -1;
    struct listing listing = {{profile, process, &names, write_call, .context = &listing}, output};
    struct sweep sweep;
    int status = sweep_open(&sweep, profile, process, &names,
                            &(struct sweep_options){.labeller = {counted_calls_label, &listing.calls}}, err);
    for (const struct gpu_work *work; status == 0 && (work = sweep_next(&sweep));)
        counted_calls_add_work(&listing.calls, work);
    status |= counted_calls_finish(&listing.calls, err);
    return status | sweep_close(&sweep, err);
}

static int compute_calls(struct profile *profile, const struct row_output *output, struct error *err) {
    for (size_t process = 0; process < profile_manifest(profile)->processes.count; process++)
        if (list_process(profile, process, output, err) < 0)
            return -1;
    return 0;
}

const struct computed_table *const flops_tables[] = {
    &(const struct computed_table){.table = TABLE(flops_by_call, call_row), .compute = compute_calls},
    NULL,
};
