#pragma once

/* The parts of the report that each show one layer of a process. */

#include "analyze/overview.h"
#include "report/page.h"
#include "store/json.h"
#include "store/summary/survey.h"

struct report_layer {
    /* A sentence for the headline, only where the layer shows what the reader must not miss. May be NULL. */
    void (*tell)(const struct page *page, const struct overview *overview);
    /* Its sections. They are left out where its source was not chosen. */
    void (*print)(const struct page *page, const struct analysis *analysis);
    /* Adds its keys to a process's JSON: the same ones whatever was recorded. */
    void (*add_keys)(json_t *process, const struct analysis *analysis);
};

extern const struct report_layer memory_layer, flops_layer, pycalls_layer, nvtx_layer, cpu_layer, io_layer,
    metrics_layer;
/* In the order of the report. It ends with NULL. */
extern const struct report_layer *const report_layers[];

/* For a `tell` that looks at every process. If one cannot be read, the page says so. */
void survey_for_headline(const struct page *page, const struct overview *overview,
                         const struct summary_survey *survey);
