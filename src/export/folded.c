/* One line for each stack: its frames with semicolons between them, a space, and its nanoseconds. */

#include "base/cleanup.h"
#include "base/text.h"
#include "export/labels.h"
#include "export/stacks.h"

#include <string.h>

struct exporter {
    FILE *out;
    const char *root; /* NULL for a lone process */
};

static void write_frame(FILE *out, const struct code_line *frame, bool is_last) {
    AUTO_FREE char *label = label_frame(frame);
    AUTO_FREE char *text = text_printable(label);
    for (char *at = text; (at = strchr(at, ';'));)
        *at = ',';
    /* A number at the end would be read as the first of two values. */
    char *space = is_last ? strrchr(text, ' ') : NULL;
    if (space && !space[1 + strspn(space + 1, "0123456789.")])
        *space = '_';
    fprintf(out, "%s%c", *text ? text : "(unknown)", is_last ? ' ' : ';');
}

static void write_stack(void *context, const struct flame_stack *stack) {
    const struct exporter *exporter = context;
    if (stack->total_ns <= 0)
        return;
    if (exporter->root)
        fprintf(exporter->out, "%s;", exporter->root);
    for (size_t i = 0; i < stack->depth; i++)
        write_frame(exporter->out, &stack->frames[i], i + 1 == stack->depth);
    fprintf(exporter->out, "%jd\n", (intmax_t)stack->total_ns);
}

int export_folded(const struct export_job *job, FILE *out, struct error *err) {
    enum flame_kind kind;
    if (stacks_choose(job, &kind, err) < 0)
        return -1;
    for (EACH_PROCESS(process, job)) {
        AUTO_FREE char *root = job->range.count > 1 ? label_rank(job, process) : NULL;
        if (flame_scan(job->profile, process, kind, write_stack, &(struct exporter){out, root}, err) < 0)
            return -1;
    }
    return 0;
}
