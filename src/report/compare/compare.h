#pragma once

/* `gputap compare`. docs/compare.md describes what it prints. */

#include "analyze/compare/comparison.h"
#include "report/report.h"

enum gate_result { GATE_OFF, GATE_PASSED, GATE_FAILED, GATE_CANNOT_TELL };

struct compare_options {
    struct report_options report; /* its `json`, `colour` and `width` */
    size_t rows;                  /* of each kind; 0 is the usual number */
    bool has_gate;
    double fail_over; /* a share of A's time, such as 0.05 */
};

/* The first subject is the baseline, and `(struct subject){profile, name}` is all of a profile. `gate_ret`
 * may be NULL. The error's number is EINVAL if a subject asks for what is not there. */
int compare_print(const struct subject subjects[2], const struct compare_options *options, FILE *out,
                  enum gate_result *gate_ret, struct error *err);
