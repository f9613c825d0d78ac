#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "report/cpu/parts.h"
#include "report/findings.h"
#include "report/wording.h"

#define MAX_NAME_WIDTH 70
/* A thread is starved if it waits for a CPU for one part in this many of the capture. */
#define STARVED_PARTS 10
#define LEAST_STARVED_NS (50 * MILLISECOND_NS)
/* A process that uses less than one part in this many of a core mostly waits. */
#define WAITING_PARTS 10

static void tell_native_time(const struct page *page, const struct analysis *analysis) {
    AUTO(cpu_view_free) struct cpu_view view;
    cpu_view_build(&view, analysis);
    if (!view.span_ns)
        return;
    AUTO_FREE char *process = describe_process(analysis->process);
    AUTO_FREE char *start = must_format("On average, %s kept %.2f cores busy", process,
                                        (double)view.on_cpu_ns / (double)view.span_ns);
    const struct cpu_function *top = view.functions.items;
    const struct cpu_wait_place *wait = view.waits.items;
    if (view.functions.count && view.on_cpu_ns >= view.span_ns / WAITING_PARTS) {
        AUTO_FREE char *name = native_name_shorten(top->code.function);
        AUTO_FREE char *library = describe_library(top->code.file);
        AUTO_FREE char *shown = text_fit(name, MAX_NAME_WIDTH, TEXT_CUT_MIDDLE);
        page_paragraph(page, 0, PAGE_STRONG, "%s, %s of that in %s%s%s%s.", start,
                       units_percent(top->self_ns, view.sampled_ns).text, shown, top->code.file ? " (" : "",
                       library ?: "", top->code.file ? ")" : "");
    } else if (view.waits.count && wait->call) {
        AUTO_FREE char *place = describe_wait_place(wait);
        page_paragraph(page, 0, PAGE_STRONG, "%s; it waited longest at %s.", start, place);
    } else {
        page_paragraph(page, 0, PAGE_STRONG, "%s.", start);
    }
}

struct starvation {
    const struct process_info *process;
    struct cpu_thread_row thread; /* the one that waited longest */
    size_t processes;
};

static void find_starvation(const struct survey_row *row, void *context) {
    struct starvation *worst = context;
    bool is_starved = false;
    for (EACH_ROW(const struct cpu_thread_row, thread, &row->summary.tables[TABLE_CPU_THREADS])) {
        if (thread->is_probe || thread->queued_ns < LEAST_STARVED_NS ||
            thread->queued_ns < thread->watched_ns / STARVED_PARTS)
            continue;
        is_starved = true;
        if (thread->queued_ns > worst->thread.queued_ns) {
            worst->process = row->info;
            worst->thread = *thread;
        }
    }
    worst->processes += is_starved;
}

static void tell_starvation(const struct page *page, const struct overview *overview) {
    struct starvation worst = {0};
    survey_for_headline(
        page, overview,
        &(struct summary_survey){SURVEY_TABLES(TABLE_CPU_THREADS), NULL, find_starvation, &worst});
    if (!worst.process || findings_tell_of(page, "cpu_starved"))
        return;
    AUTO_FREE char *where = describe_where(overview, worst.process);
    AUTO_FREE char *others = must_format(", and %zu processes in all are short of CPU", worst.processes);
    page_paragraph(
        page, 0, PAGE_ALERT,
        "Thread %u%s was ready to run but had no CPU for %s of its time%s. Give the job more cores or "
        "fewer threads, and check its CPU limit and affinity.",
        worst.thread.tid, where, units_percent(worst.thread.queued_ns, worst.thread.watched_ns).text,
        worst.processes > 1 ? others : "");
}

void cpu_tell(const struct page *page, const struct overview *overview) {
    if (!overview->gpu_processes && !overview->typical->python.lines.count)
        tell_native_time(page, overview->typical);
    tell_starvation(page, overview);
}
