#pragma once

/* What the text report says of steps' phases, batches and losses. The caller frees each `char *`. */

#include "analyze/steps/steps.h"
#include "base/units.h"
#include "report/page.h"

/* Empty if it is not known. */
struct units_text describe_loss(const struct step_summary_row *row);
/* "12 ms more data loading", if one phase explains half of the step's excess; else NULL. */
char *describe_phase_excess(const struct step_view *view, const struct step *step);
/* A sentence after a space, or "". */
char *describe_longest_phase(const struct step_view *view);
/* Prints nothing unless a loss is NaN or infinite. */
void tell_broken_loss(const struct page *page, int indent, const struct step_view *view, const char *where);
void print_step_parts(const struct page *page, const struct step_view *view);
