/* Python's garbage collector holds the GIL, and with it every thread. */

#include "diagnose/host/delay.h"
#include "store/pycalls/rows.h"

#define MIN_PERCENT 4
/* A collection that frees fewer objects than this in a millisecond mostly walks live ones. */
#define MIN_FREED_PER_MS 500

static struct gc_summary_row find_costliest_generation(const struct analysis *analysis) {
    struct gc_summary_row costliest = {0};
    for (EACH_ROW(const struct gc_summary_row, row, &analysis->summary.tables[TABLE_GC_SUMMARY]))
        costliest = row->total_ns > costliest.total_ns ? *row : costliest;
    return costliest;
}

static const char *advise(const struct gc_summary_row *generation) {
    if (generation->count && generation->collected / MIN_FREED_PER_MS > generation->total_ns / MILLISECOND_NS)
        return "The job makes many objects that refer to each other. Break those cycles or reuse the "
               "objects, or keep the data in arrays, which the collector does not walk.";
    return "If the loop calls `gc.collect()` itself, drop that. Call `gc.freeze()` once the model and data "
           "are loaded, so that collections skip those objects. Then call `gc.disable()`, and `gc.collect()` "
           "only every few hundred steps, on all ranks in the same step.";
}

static void inspect(const struct analysis *analysis, struct findings *findings) {
    struct delay delay = delay_of(analysis, DELAY_GC);
    if (!delay_matters(&delay, delay.total_ns, MIN_PERCENT))
        return;
    struct gc_summary_row generation = find_costliest_generation(analysis);
    struct finding finding = delay_finding(
        &delay, must_format("Python's garbage collector keeps %s waiting", delay_victim(&delay)),
        must_strdup(advise(&generation)));
    if (generation.count)
        finding_add_evidence(&finding, "collections", generation.count, NULL,
                             "Generation %" PRId64 " was collected %s times in %s, which freed %s objects",
                             generation.generation, units_count(generation.count).text,
                             units_duration(generation.total_ns).text,
                             units_count(generation.collected).text);
    bool is_elsewhere = delay_is_mostly(&delay, delay_waiting(&delay, WAIT_GIL));
    delay_blame(&finding, &delay, is_elsewhere ? SIDE_BLAMED : SIDE_OWN,
                is_elsewhere ? "of the pauses began on another thread" : "of the pauses began");
    delay_report(findings, &gc_pause_rule, &finding, &delay, "pauses");
}

const struct rule gc_pause_rule = {.name = "gc_pause", .inspect = inspect};
