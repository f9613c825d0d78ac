#include "report/io/view.h"
#include "report/wording.h"

/* NULL unless it was chosen. */
static const struct source_info *chosen(const struct analysis *analysis, const char *name) {
    const struct source_info *source = process_find_source(analysis->process, name);
    return source && source->state != SOURCE_OFF ? source : NULL;
}

static void print(const struct page *page, const struct analysis *analysis) {
    const struct source_info *syscalls = chosen(analysis, "syscalls"), *net = chosen(analysis, "net");
    if (syscalls)
        print_syscalls(page, analysis, syscalls);
    if (net) {
        print_connections(page, analysis, net);
        print_verbs(page, analysis);
    }
}

static void tell(const struct page *page, const struct overview *overview) {
    bool told_call = false, told_loss = false;
    for (size_t i = 0; i < overview->example_count; i++) {
        const struct analysis *analysis = &overview->examples[i].analysis;
        AUTO_FREE char *where = describe_where(overview, analysis->process);
        told_call = told_call || tell_stuck_call(page, analysis, where);
        told_loss = told_loss || tell_loss(page, analysis, where);
    }
}

const struct report_layer io_layer = {tell, print, add_io_keys};
