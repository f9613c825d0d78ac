#pragma once

#include "record/target.h"

/* Leaves a target, whose thread is joined, with what happened in `window`. */
int target_cut(struct target *target, struct stretch window, struct error *err);
/* The same for the bursts of its budget, to which it adds their times on the GPU. Counters all stay. */
int target_cut_to_bursts(struct target *target, struct error *err);
