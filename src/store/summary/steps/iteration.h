#pragma once

/* Of the lengths at which a sequence repeats, finds the one that is the job's iteration. */

#include "store/summary/steps/sequence.h"

/* What speaks for a period being an iteration and not a layer, weakest first. */
enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_LAYERS,    /* much of it repeats within it */
    EVIDENCE_HOST,      /* it copies to or from the host, or waits for it in one place */
    EVIDENCE_OPTIMIZER, /* it updates weights */
};

struct iteration {
    struct level level;
    enum evidence evidence;
};

bool iteration_find(const struct sequence *sequence, struct iteration *iteration_ret);

bool token_is_optimizer(const struct sequence *sequence, uint32_t token);
/* Whether it is a copy whose name has this direction, such as "HtoD". */
bool token_is_copy(const struct sequence *sequence, uint32_t token, const char *direction);
