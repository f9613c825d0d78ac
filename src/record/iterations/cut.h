#pragma once

#include "record/target.h"

/* Leaves a target, whose thread is joined, with what happened in `window`. */
int target_cut(struct target *target, struct stretch window, struct error *err);
