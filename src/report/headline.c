/* The few sentences that open a report. */

#include "base/cleanup.h"
#include "base/text.h"
#include "report/findings.h"
#include "report/kernel_name.h"
#include "report/layers.h"
#include "report/text_report.h"
#include "report/wording.h"

#include <sys/param.h>

/* In thousandths of the span. */
#define NOTABLE_SHARE 50
#define MAX_KERNEL_WIDTH 70

static char *describe_exposed(struct gpu_shares shares) {
    if (shares.comm < NOTABLE_SHARE && shares.memory < NOTABLE_SHARE)
        return must_strdup("");
    bool comm = shares.comm >= shares.memory;
    return must_format("; for %s of the time %s", describe_share(comm ? shares.comm : shares.memory).text,
                       comm ? "communication ran with no compute beside it" : "only copies and memsets ran");
}

static void tell_lone_gpu_time(const struct page *page, const struct analysis *analysis) {
    const struct gpu_time *total = &analysis->gpu.total;
    struct gpu_shares shares = gpu_time_shares(total);
    AUTO_FREE char *exposed = describe_exposed(shares);
    size_t devices = analysis->gpu.devices.count;
    int64_t longest_ns = 0;
    LIST_EACH (device, &analysis->gpu.devices)
        longest_ns = MAX(longest_ns, device->span_ns);
    AUTO_FREE char *subject =
        devices > 1 ? must_format("The %zu GPUs were", devices) : must_strdup("The GPU was");
    page_paragraph(page, 0, PAGE_STRONG, "%s busy for %s of %s and idle for %s%s.", subject,
                   describe_share(1000 - shares.idle).text, units_duration(longest_ns).text,
                   describe_share(shares.idle).text, exposed);
}

static void tell_job_gpu_time(const struct page *page, const struct overview *overview) {
    struct gpu_shares shares = gpu_time_shares(&overview->gpu);
    AUTO_FREE char *exposed = describe_exposed(shares);
    AUTO_FREE char *least = describe_process(overview->least_busy->process);
    AUTO_FREE char *most = describe_process(overview->most_busy->process);
    page_paragraph(page, 0, PAGE_STRONG,
                   "The GPUs of %zu processes were busy for %s of the time, from %s on %s to %s on %s%s.",
                   overview->gpu_processes, describe_share(1000 - shares.idle).text,
                   describe_share(1000 - gpu_time_shares(&overview->least_busy->gpu).idle).text, least,
                   describe_share(1000 - gpu_time_shares(&overview->most_busy->gpu).idle).text, most,
                   exposed);
}

static void tell_top_kernel(const struct page *page, const struct overview *overview) {
    const struct kernel_view *view = &overview->typical->kernels;
    if (!view->kernels.count)
        return;
    const struct kernel *top = &view->kernels.items[0];
    AUTO_FREE char *name = kernel_name_shorten(top->name);
    AUTO_FREE char *shown = text_fit(name, MAX_KERNEL_WIDTH, TEXT_CUT_END);
    AUTO_FREE char *where = describe_where(overview, overview->typical->process);
    page_paragraph(page, 0, PAGE_STRONG, "The top kernel%s is %s, with %s of kernel time in %s %s.", where,
                   shown, units_percent(top->times->total_ns, view->kernel_ns).text,
                   units_count(top->times->count).text, plural(top->times->count, "launch", "launches"));
}

/* Equal texts of one process are one pointer. */
static bool is_same_line(const struct python_line *left, const struct python_line *right) {
    const struct code_line *a = line_subject(left), *b = line_subject(right);
    return a->function == b->function && a->file == b->file && a->line == b->line;
}

static void tell_python(const struct page *page, const struct overview *overview) {
    const struct analysis *analysis = overview->typical;
    const struct python_view *view = &analysis->python;
    AUTO_FREE char *where = describe_where(overview, analysis->process);
    if (!view->lines.count) {
        AUTO_FREE char *why = why_source_is_empty(analysis, "python");
        page_paragraph(page, 0, PAGE_STRONG, "No Python stacks were recorded%s: %s.", where, why);
        return;
    }
    const struct python_line *top = view->lines.items;
    const struct python_thread *main_thread = python_view_thread(view, (uint32_t)analysis->process->pid);
    bool main_left_out = main_thread && !main_thread->counted;
    bool top_is_running = top->on_cpu_ns > top->total_ns / 2;
    if (main_left_out || top_is_running || !is_same_line(top, &view->main_line))
        tell_main_thread_wait(page, overview, analysis);
    AUTO_FREE char *line = describe_line(top);
    page_paragraph(page, 0, PAGE_STRONG, "%sPython%s spent %s of its time at %s, %s.",
                   main_left_out ? "In its other threads, " : "", where,
                   units_percent(top->total_ns, view->total_ns).text, line,
                   top_is_running ? "running on the CPU" : "waiting");
}

static void tell_no_gpu_time(const struct page *page, const struct overview *overview) {
    const struct analysis *analysis = overview->typical;
    AUTO_FREE char *where = describe_where(overview, analysis->process);
    if (analysis->gpu.total.all_events) {
        page_paragraph(page, 0, PAGE_STRONG, "The GPU work recorded%s took no measurable time.", where);
        return;
    }
    AUTO_FREE char *why = why_source_is_empty(analysis, "kernels");
    page_paragraph(page, 0, PAGE_STRONG, "No GPU work was recorded%s: %s.", where, why);
}

/* The processes that share one trouble: the first is named, and the rest are counted. */
struct trouble {
    const struct process_info *first;
    size_t count;
};

static void note_trouble(struct trouble *trouble, const struct process_info *process, bool has_it) {
    if (has_it && !trouble->count++)
        trouble->first = process;
}

static void tell_trouble(const struct page *page, const struct trouble *trouble, const char *what,
                         const char *detail) {
    AUTO_FREE char *names = describe_processes(trouble->first, trouble->count);
    page_paragraph(page, 0, PAGE_ALERT, "%s %s%s%s.", what, names, detail ? ": " : "", detail ? detail : "");
}

static void tell_troubles(const struct page *page, const struct overview *overview) {
    struct trouble pending = {0}, ended = {0}, lossy = {0}, still = {0};
    LIST_EACH (digest, &overview->processes) {
        const struct process_info *process = digest->process;
        const struct source_info *kernels = process_find_source(process, "kernels");
        note_trouble(&pending, process, process->detach == DETACH_PENDING);
        note_trouble(&ended, process, process->end_reason && !digest->auxiliary);
        note_trouble(&lossy, process, kernels && kernels->dropped > 0);
        note_trouble(&still, process, overview->gpu_processes && digest->still);
    }
    if (still.count) {
        tell_trouble(page, &still, "No GPU work was seen from", NULL);
        const struct analysis *analysis = overview_find_example(overview, still.first);
        if (analysis)
            tell_main_thread_wait(page, overview, analysis);
    }
    if (lossy.count)
        tell_trouble(page, &lossy, "GPU events were dropped from",
                     "counts are too low, and idle time too high");
    if (ended.count)
        tell_trouble(page, &ended, "The capture ended early for", ended.first->end_reason);
    if (pending.count)
        tell_trouble(page, &pending, "Detach is pending for", pending.first->detach_note);
}

/* Even its absence is news, unless native stacks or a trace's own ranges tell what the process did. */
static bool python_is_main_subject(const struct analysis *analysis) {
    return analysis->python.threads.count ||
           (!analysis->process->origin_file && !analysis->summary.tables[TABLE_CPU_SUMMARY].count);
}

static bool findings_explain_idle_time(const struct page *page) {
    static const char *const rules[] = {"data_loading",  "launch_bound",   "host_sync",
                                        "gc_pause",      "gil_contention", "cpu_starved",
                                        "between_steps", "recompile",      "unbatched"};
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (findings_tell_of(page, rules[i]))
            return true;
    return false;
}

void print_headline(const struct page *page, const struct overview *overview) {
    if (!overview->typical) {
        page_paragraph(page, 0, PAGE_STRONG, "This profile holds no process.");
    } else if (process_is_snapshot(overview->typical->process)) {
        memory_layer.tell(page, overview);
        return;
    } else if (!overview->gpu_processes) {
        if (python_is_main_subject(overview->typical))
            tell_python(page, overview);
        tell_host_time(page, overview);
        tell_no_gpu_time(page, overview);
    } else {
        if (overview->gpu_processes > 1)
            tell_job_gpu_time(page, overview);
        else
            tell_lone_gpu_time(page, overview->typical);
        tell_short_span(page, overview);
        if (!findings_tell_of(page, "hang"))
            tell_stalls(page, overview);
        tell_top_kernel(page, overview);
        if (!findings_explain_idle_time(page))
            tell_idle(page, overview);
    }
    if (overview->typical) {
        tell_budget(page, overview);
        tell_steps(page, overview);
        if (!findings_tell_of(page, "slow_rank"))
            tell_collectives(page, overview);
        for (const struct report_layer *const *layer = report_layers; *layer; layer++)
            if ((*layer)->tell)
                (*layer)->tell(page, overview);
    }
    tell_troubles(page, overview);
    if (!overview->capture_ended)
        page_paragraph(page, 0, PAGE_ALERT, "The capture is unfinished, so this covers only its start.");
}

void survey_for_headline(const struct page *page, const struct overview *overview,
                         const struct summary_survey *survey) {
    struct error err;
    if (summary_survey(overview->typical->profile, overview_range(overview), survey, &err) < 0)
        page_paragraph(page, 0, PAGE_ALERT, "Warning: %s", err.message);
}
