/* The chain to each piece of GPU work, the gaps between them, and the time of the host's ranges, for SQL. */

#include "analyze/analysis.h"
#include "analyze/tables.h"
#include "base/cleanup.h"
#include "store/columns.h"
#include "store/summary/sweep.h"

struct chain_row {
    uint32_t process, device, stream, kind;
    int64_t start_ns, end_ns, duration_ns;
    const char *name;
    uint64_t correlation_id;
    int64_t tid, launch_start_ns, launch_end_ns, line;
    struct origin origin;
    bool backward;
};

struct gap_row {
    uint32_t process, device, stream, cause;
    int64_t start_ns, end_ns, duration_ns;
    const char *previous, *next;
    int64_t launch_start_ns, launch_end_ns, line;
    struct activity activity;
};

struct range_row {
    uint32_t process;
    const char *name, *file;
    int64_t line;
    struct range_summary_row times;
};

/* clang-format off */
#define ROW struct chain_row
static const struct column gpu_chain[] = {
    COLUMN(process), COLUMN(device), COLUMN(stream), LABELLED(kind, gpu_event_kind_labels), COLUMN(name),
    COLUMN(start_ns), COLUMN(end_ns), COLUMN(duration_ns), COLUMN(correlation_id),
    NAMED("call", origin.call), COLUMN(tid), COLUMN(launch_start_ns), COLUMN(launch_end_ns),
    NAMED("operator", origin.operator_name), NAMED("outer_operator", origin.outer_operator),
    NAMED("module", origin.module), NAMED("annotation", origin.annotation),
    NAMED("function", origin.code.function), NAMED("file", origin.code.file), COLUMN(line), COLUMN(backward),
};
#undef ROW

#define ROW struct gap_row
#define GAP_COLUMNS \
    COLUMN(process), COLUMN(device), COLUMN(stream), COLUMN(start_ns), COLUMN(end_ns), COLUMN(duration_ns), \
    LABELLED(cause, gap_cause_labels), COLUMN(previous), COLUMN(next), COLUMN(launch_start_ns), \
    COLUMN(launch_end_ns)
static const struct column gaps[] = {
    GAP_COLUMNS, NAMED("annotation", activity.annotation), NAMED("operator", activity.operator_name),
    NAMED("call", activity.call), NAMED("function", activity.code.function), NAMED("file", activity.code.file),
    COLUMN(line),
};
static const struct column stream_gaps[] = {GAP_COLUMNS};
#undef ROW

#define ROW struct range_row
#define TIME(member) NAMED(#member, times.member)
static const struct column range_stats[] = {
    COLUMN(process), {"kind", COLUMN_LABEL, offsetof(ROW, times.kind), &range_kind_labels},
    COLUMN(name), COLUMN(file), COLUMN(line),
    TIME(count), TIME(total_ns), TIME(self_ns), TIME(gpu_events), TIME(gpu_total_ns), TIME(gpu_self_ns),
};
#undef ROW
/* clang-format on */

static int64_t line_or_null(const struct code_line *code) {
    return code->line > 0 ? code->line : NULL_NUMBER;
}

typedef void work_writer(uint32_t process, const struct sweep *sweep, const struct gpu_work *work,
                         const struct row_output *output);

static void write_chain(uint32_t process, const struct sweep *sweep, const struct gpu_work *work,
                        const struct row_output *output) {
    const struct gpu_event_row *event = work->event;
    const struct launch *launch = work->launch;
    struct work_origin origin = call_tree_origin(&sweep->host.tree, &work->place, launch ? launch->name : 0);
    struct chain_row row = {
        .process = process,
        .device = event->device,
        .stream = event->stream,
        .kind = event->kind,
        .start_ns = event->start_ns,
        .end_ns = event->end_ns,
        .duration_ns = event->end_ns - event->start_ns,
        .name = names_text(sweep->host.names, event->name),
        .correlation_id = event->correlation_id,
        .tid = launch ? launch->tid : NULL_NUMBER,
        .launch_start_ns = launch ? launch->start_ns : NULL_NUMBER,
        .launch_end_ns = launch ? launch->end_ns : NULL_NUMBER,
        .origin = origin_describe(&origin, sweep->host.names, &sweep->stacks),
        .backward = work->place.backward,
    };
    row.line = line_or_null(&row.origin.code);
    output->add(output->context, &row);
}

static void write_gap(uint32_t process, const struct sweep *sweep, const struct found_gap *gap,
                      const struct row_output *output) {
    if (gap->end_ns == gap->start_ns)
        return;
    const struct gpu_work *work = &sweep->work;
    struct gap_row row = {
        .process = process,
        .device = work->event->device,
        .stream = work->event->stream,
        .cause = gap->cause,
        .start_ns = gap->start_ns,
        .end_ns = gap->end_ns,
        .duration_ns = gap->end_ns - gap->start_ns,
        .previous = names_text(sweep->host.names, gap->previous_name),
        .next = names_text(sweep->host.names, work->event->name),
        .launch_start_ns = work->launch ? work->launch->start_ns : NULL_NUMBER,
        .launch_end_ns = work->launch ? work->launch->end_ns : NULL_NUMBER,
        .activity = activity_describe(&gap->activity, sweep->host.names, &sweep->stacks),
    };
    row.line = line_or_null(&row.activity.code);
    output->add(output->context, &row);
}

static void write_device_gap(uint32_t process, const struct sweep *sweep, const struct gpu_work *work,
                             const struct row_output *output) {
    write_gap(process, sweep, &work->device_gap, output);
}

static void write_stream_gap(uint32_t process, const struct sweep *sweep, const struct gpu_work *work,
                             const struct row_output *output) {
    write_gap(process, sweep, &work->stream_gap, output);
}

static int sweep_all(struct profile *profile, work_writer *write_row, const struct row_output *output,
                     struct error *err) {
    for (size_t process = 0; process < profile_manifest(profile)->processes.count; process++) {
        AUTO(names_free) struct names names = {0};
        if (names_load(profile, process, &names, err) < 0)
            return -1;
        struct sweep sweep;
        int status = sweep_open(&sweep, profile, process, &names, &(struct sweep_options){0}, err);
        for (const struct gpu_work *work; status == 0 && (work = sweep_next(&sweep));)
            write_row(process, &sweep, work, output);
        if ((status | sweep_close(&sweep, err)) < 0)
            return -1;
    }
    return 0;
}

static int compute_chain(struct profile *profile, const struct row_output *output, struct error *err) {
    return sweep_all(profile, write_chain, output, err);
}

static int compute_gaps(struct profile *profile, const struct row_output *output, struct error *err) {
    return sweep_all(profile, write_device_gap, output, err);
}

static int compute_stream_gaps(struct profile *profile, const struct row_output *output, struct error *err) {
    return sweep_all(profile, write_stream_gap, output, err);
}

static int compute_ranges(struct profile *profile, const struct row_output *output, struct error *err) {
    for (size_t process = 0; process < profile_manifest(profile)->processes.count; process++) {
        AUTO(analysis_free) struct analysis analysis = {0};
        if (analysis_build(&analysis, profile, process, err) < 0)
            return -1;
        for (size_t kind = 0; kind < COUNT_OF(analysis.origins.ranges); kind++)
            for (EACH_ROW(const struct range, range, &analysis.origins.ranges[kind]))
                output->add(output->context, &(struct range_row){process, range->name, range->code.file,
                                                                 line_or_null(&range->code), *range->times});
    }
    return 0;
}

const struct computed_table *const chain_tables[] = {
    &(const struct computed_table){.table = TABLE(gpu_chain, chain_row), .compute = compute_chain},
    &(const struct computed_table){.table = TABLE(gaps, gap_row), .compute = compute_gaps},
    &(const struct computed_table){.table = TABLE(stream_gaps, gap_row), .compute = compute_stream_gaps},
    &(const struct computed_table){.table = TABLE(range_stats, range_row), .compute = compute_ranges},
    NULL,
};
