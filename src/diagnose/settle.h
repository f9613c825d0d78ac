#pragma once

/* From what the rules said, to one finding for each cause. */

#include "diagnose/diagnose.h"

/* Applies the explanations among the findings from `first` on. */
void findings_settle(struct findings *findings, size_t first);
/* Keeps the first of each cause, with the processes of all. */
void findings_merge(struct findings *findings);

/* finding.c */
void finding_set_source(struct finding *finding, struct code_line source);
void finding_free(struct finding *finding);
