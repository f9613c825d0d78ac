#include "analyze/steps/steps.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
void step_view_build(struct step_view *view, const struct summary *summary, const struct names *names) {}
void step_view_free(struct step_view *view) {}
