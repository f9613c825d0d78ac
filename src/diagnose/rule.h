#pragma once

/* Adding a rule is a file, and a row in diagnose.c. */

#include "diagnose/diagnose.h"
#include "store/summary/survey.h"

struct rule {
    const char *name;
    const char *source;          /* a process without its events costs the rule nothing */
    const enum table_id *tables; /* the summaries that it reads, as SURVEY_TABLES */
    /* Whether `examine` may find anything. It runs before names are read, on several threads. */
    bool (*suspects)(const struct summary *summary);
    void (*examine)(const struct survey_row *row, struct findings *findings);
};

extern const struct rule memory_leak_rule, cache_growth_rule, fragmentation_rule;

/* Takes over a finding of one process, and copies its source. Those of one rule and source are merged. */
void findings_add(struct findings *findings, const struct rule *rule, const struct survey_row *row,
                  struct finding *finding);
/* `code` may be NULL. */
void finding_add_evidence(struct finding *finding, const char *name, int64_t value,
                          const struct code_line *code, const char *format, ...)
    __attribute__((format(printf, 5, 6)));
