#pragma once

#include "store/summary/summary.h"

struct step_view {
    struct row_list marked, inferred;
};

void step_view_build(struct step_view *view, const struct summary *summary, const struct names *names);
void step_view_free(struct step_view *view);
