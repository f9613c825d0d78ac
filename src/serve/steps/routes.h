#pragma once

#include "analyze/compare/ledger.h"
#include "serve/route.h"

/* Of the process that was last asked for. */
struct steps_state {
    struct analysis analysis;
    struct step_ledger ledger;
};

/* NULL on failure. */
const struct analysis *steps_analysis(struct request *request, struct error *err);
/* As in the report, but with its start on the axis. */
json_t *step_json(const struct request *request, const struct step_view *view, const struct step *step);

int answer_step_columns(struct request *request, struct error *err);
int answer_step_comparison(struct request *request, struct error *err);
