#include "report/json_parts.h"
#include "report/pycalls/parts.h"
#include "report/wording.h"

const struct source_info *recorded_pycalls(const struct analysis *analysis) {
    const struct source_info *source = process_find_source(analysis->process, "pycalls");
    return !analysis->process->origin_file && source && source->state == SOURCE_ON ? source : NULL;
}

/* A trace's calls have their place among the report's main sections. */
static void print(const struct page *page, const struct analysis *analysis) {
    const struct source_info *source = process_find_source(analysis->process, "pycalls");
    if (recorded_pycalls(analysis)) {
        print_traced_calls(page, analysis);
        print_collections(page, analysis);
    } else if (analysis->process->python_version && source && source->state == SOURCE_UNAVAILABLE) {
        page_heading(page, "Traced Python calls", NULL);
        print_why_empty(page, analysis, "pycalls");
    }
}

static void add_keys(json_t *process, const struct analysis *analysis) {
    json_object_set_new(process, "traced_python", traced_python_json(analysis));
    json_object_set_new(process, "gc", collections_json(analysis));
}

const struct report_layer pycalls_layer = {tell_collections, print, add_keys};
