#include "diagnose/rule.h"
#include "diagnose/settle.h"

#include <stdarg.h>
#include <string.h>

void finding_free(struct finding *finding) {
    LIST_EACH (evidence, &finding->evidence) {
        free(evidence->text);
        code_line_free(evidence->code);
    }
    code_line_free(finding->source);
    excerpt_free(&finding->excerpt);
    free(finding->title);
    free(finding->advice);
    free(finding->steps.items);
    free(finding->evidence.items);
    free(finding->processes.items);
    free(finding->explains.items);
    free(finding->cause);
}

void finding_add_evidence(struct finding *finding, const char *name, int64_t value,
                          const struct code_line *code, const char *format, ...) {
    char text[512];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    *LIST_APPEND(&finding->evidence) = (struct evidence){
        name, value, must_strdup(text), code_line_copy(code ? *code : (struct code_line){0}), {0}};
}

void finding_link(struct finding *finding, size_t process, int64_t start_ns, int64_t end_ns) {
    if (finding->evidence.count && end_ns > start_ns)
        finding->evidence.items[finding->evidence.count - 1].link =
            (struct timeline_link){process, start_ns, end_ns};
}

void finding_explain(struct finding *finding, const char *rule, int64_t ns) {
    if (ns > 0)
        *LIST_APPEND(&finding->explains) = (struct explanation){rule, ns, false};
}

void finding_explain_everywhere(struct finding *finding, const char *rule, int64_t ns) {
    if (ns > 0)
        *LIST_APPEND(&finding->explains) = (struct explanation){rule, ns, true};
}

void finding_set_source(struct finding *finding, struct code_line source) {
    /* A trace's built-in function is no place to look at. */
    bool has_file = source.function && *source.file && strcmp(source.file, "<built-in>") != 0;
    finding->source = code_line_copy(has_file ? source : (struct code_line){0});
}

/* Sampling can blame another line on each rank for one cause, so only an exact source tells causes apart. */
static char *name_cause(const struct findings *findings, const struct rule *rule,
                        const struct finding *finding) {
    const struct code_line *source = &finding->source;
    if (rule->examine)
        return must_format("%s %d %s\n%s", rule->name, source->line, source->function ?: "",
                           source->file ?: "");
    size_t earlier = 0;
    LIST_EACH (other, &findings->list)
        earlier += other->rule == rule->name && (rule->judge || other->process == finding->process);
    return must_format("%s %zu", rule->name, earlier);
}

void findings_add(struct findings *findings, const struct rule *rule, size_t process,
                  struct finding *finding) {
    finding->rule = rule->name;
    finding->process = process;
    finding->cost_ns = MAX(finding->cost_ns, 0);
    finding_set_source(finding, finding->source);
    finding->cause = name_cause(findings, rule, finding);
    if (!finding->processes.count)
        *LIST_APPEND(&finding->processes) = process;
    *LIST_APPEND(&findings->list) = *finding;
}

void findings_lead_with_danger(struct findings *findings) {
    struct finding *all = findings->list.items;
    for (size_t i = 0, leading = 0; i < findings->list.count; i++) {
        struct finding finding = all[i];
        if (!finding.ends_job)
            continue;
        memmove(&all[leading + 1], &all[leading], (i - leading) * sizeof finding);
        all[leading++] = finding;
    }
}

void findings_free(struct findings *findings) {
    LIST_EACH (finding, &findings->list)
        finding_free(finding);
    free(findings->list.items);
}
