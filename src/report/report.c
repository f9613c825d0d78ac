#include "report/report.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "report/findings.h"
#include "report/json_report.h"
#include "report/layers.h"
#include "report/page.h"
#include "report/text_report.h"

#include <sys/param.h>

const struct report_layer *const report_layers[] = {&memory_layer, &flops_layer, &pycalls_layer, &nvtx_layer,
                                                    &cpu_layer,    &io_layer,    &metrics_layer, NULL};

static int print_text(struct profile *profile, struct process_range range,
                      const struct report_options *options, FILE *out, struct error *err) {
    AUTO(overview_free) struct overview overview = {0};
    if (overview_build(&overview, profile, range, err) < 0)
        return -1;
    struct page page = {
        .out = out,
        .width = options->width > 0 ? page_width_for(options->width) : PAGE_USUAL_WIDTH,
        .colour = options->colour,
    };
    AUTO(findings_free) struct findings findings = {0};
    if (diagnose(&findings, &overview, err) < 0)
        return -1;
    findings_lead_with_danger(&findings);
    page.findings = &findings;
    print_findings(&page, &overview);
    print_headline(&page, &overview);
    if (!options->warnings)
        print_warnings(&page, &overview.manifest);
    if (!overview.processes.count)
        return 0;
    print_processes(&page, &overview);
    print_cards(&page, &overview);
    print_memory_of_processes(&page, &overview);
    print_collectives(&page, &overview);
    for (size_t i = 0; i < overview.example_count; i++) {
        const struct analysis *analysis = &overview.examples[i].analysis;
        if (overview.processes.count > 1)
            print_process_title(&page, &overview.examples[i]);
        if (process_is_snapshot(analysis->process)) {
            memory_layer.print(&page, analysis);
            continue;
        }
        print_gpu_time(&page, analysis);
        print_steps(&page, analysis);
        print_kernels(&page, analysis);
        print_families(&page, analysis);
        print_origins(&page, analysis);
        print_transfers(&page, analysis);
        print_api_calls(&page, analysis);
        (analysis->process->origin_file ? print_traced_python : print_python)(&page, analysis);
        print_idle(&page, analysis);
        for (const struct report_layer *const *layer = report_layers; *layer; layer++)
            (*layer)->print(&page, analysis);
    }
    if (process_is_snapshot(overview.typical->process))
        return 0;
    if (overview.processes.count > 1)
        page_title(&page, "The capture");
    print_bursts(&page, &overview);
    print_sources(&page, &overview);
    print_cost(&page, &overview);
    return 0;
}

int report_print_profile(struct profile *profile, const struct report_options *options, FILE *out,
                         struct error *err) {
    if (options->warnings)
        LIST_EACH (warning, &profile_manifest(profile)->warnings) {
            AUTO_FREE char *shown = text_printable(*warning);
            fprintf(options->warnings, "gputap: warning: %s\n", shown);
        }
    struct process_range range;
    int status = choice_resolve(options->choice, profile_manifest(profile), &range, err);
    if (status < 0)
        return -1;
    if (options->json)
        summary_prefetch(profile, range);
    status =
        options->json ? print_json(profile, range, out, err) : print_text(profile, range, options, out, err);
    if (status == 0 && (fflush(out) != 0 || ferror(out)))
        return error_from_errno(err, "cannot write the report");
    return status;
}

int report_print(const char *path, const struct report_options *options, FILE *out, struct error *err) {
    struct profile *profile = profile_open(path, err);
    int status = profile ? report_print_profile(profile, options, out, err) : -1;
    profile_close(profile);
    return status;
}
