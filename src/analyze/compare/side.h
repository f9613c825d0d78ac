#pragma once

/* Fills a side with sums. */

#include "analyze/compare/comparison.h"

#define NO_BLOCK UINT8_MAX

/* The block of each step, or NO_BLOCK for one that is left out; the caller frees them. It adds to `sizes`. */
uint8_t *side_choose_steps(const struct subject *subject, const struct step_view *view,
                           struct block_sizes *sizes);
/* Reads two small tables of every process. It finds no members if there are no steps. */
int side_read_steps(struct side *side, bool is_whole, struct error *err);
/* Reads the events of a few members. */
int side_read_events(struct comparison *comparison, size_t side, struct error *err);
