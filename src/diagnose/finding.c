#include "diagnose/rule.h"

#include "base/cleanup.h"

#include <stdarg.h>
#include <string.h>

static struct code_line copy_code(struct code_line code) {
    return code.function ? (struct code_line){must_strdup(code.function), must_strdup(code.file), code.line}
                         : (struct code_line){0};
}

static void free_code(struct code_line code) {
    free((char *)code.function);
    free((char *)code.file);
}

static void free_finding(struct finding *finding) {
    LIST_EACH (evidence, &finding->evidence) {
        free(evidence->text);
        free_code(evidence->code);
    }
    free_code(finding->source);
    free(finding->title);
    free(finding->advice);
    free(finding->steps.items);
    free(finding->evidence.items);
    free(finding->processes.items);
}

void finding_add_evidence(struct finding *finding, const char *name, int64_t value,
                          const struct code_line *code, const char *format, ...) {
    char text[512];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    *LIST_APPEND(&finding->evidence) =
        (struct evidence){name, value, must_strdup(text), copy_code(code ? *code : (struct code_line){0})};
}

void findings_add(struct findings *findings, const struct rule *rule, const struct survey_row *row,
                  struct finding *finding) {
    finding->rule = rule->name;
    finding->process = row->process;
    finding->source = copy_code(finding->source);
    const struct code_line *source = &finding->source;
    AUTO_FREE char *cause =
        must_format("%s %d %s\n%s", rule->name, source->line, source->function ?: "", source->file ?: "");
    bool is_new;
    size_t index = intern_add(&findings->causes, cause, strlen(cause), &is_new) - 1;
    struct finding *kept = is_new ? LIST_APPEND(&findings->list) : &findings->list.items[index];
    if (is_new || (compare_numbers(finding->cost_ns, kept->cost_ns)
                       ?: compare_numbers(finding->weight, kept->weight)) > 0) {
        struct finding lighter = *kept;
        *kept = *finding;
        kept->processes = lighter.processes;
        lighter.processes.items = NULL;
        *finding = lighter;
    }
    free_finding(finding);
    if (!kept->processes.count || kept->processes.items[kept->processes.count - 1] != row->process)
        *LIST_APPEND(&kept->processes) = row->process;
}

void findings_free(struct findings *findings) {
    LIST_EACH (finding, &findings->list)
        free_finding(finding);
    free(findings->list.items);
    intern_free(&findings->causes);
}
