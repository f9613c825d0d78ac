#pragma once

#include "analyze/steps/steps.h"

/* The step to compare `step` with: of the other whole steps of its kind, the one nearest to their kind's
 * median duration, and of equals the nearest in order. The first comes last, as its GPU time lacks the wait
 * before its first kernel. Without any, other steps do. NULL if it is alone. */
const struct step *step_find_typical(const struct step_view *view, const struct step *step);
