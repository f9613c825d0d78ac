#pragma once

/* A figure's mean per step, and whether two such means differ by more than their steps do. Neighbouring steps
 * are alike, and so are a job's ranks, so the spread is taken between blocks of steps and not between steps.
 */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BLOCKS 10
#define MIN_STEPS_FOR_NOISE 3
/* Of a step. Two runs differ by so much for reasons that the steps of neither show. */
#define NOISE_FLOOR 0.01
/* Of the time that the host takes, in a recording up to HOST_DRIFT_NS long. A host's speed wanders too slowly
 * for the steps of such a recording to show it, and a longer one averages that out. */
#define HOST_DRIFT 0.25
#define HOST_DRIFT_NS 1e8

/* It gathers sums in `blocks`, which series_average turns into means. */
struct series {
    double mean, blocks[BLOCKS];
};

/* How many steps there are in each block, over all processes. */
struct block_sizes {
    double steps[BLOCKS];
    size_t most_of_a_process;
};

struct estimate {
    double mean;     /* NaN if it was not recorded */
    double variance; /* of the mean */
    size_t blocks;
};

/* Among many rows some differ by chance, so each of them has to pass a harder test. */
enum confidence { CONFIDENCE_99, CONFIDENCE_99_9 };

enum verdict { VERDICT_UNKNOWN, VERDICT_WITHIN_NOISE, VERDICT_BEYOND_NOISE };

/* A time on the sides A and B. Each number may be UNKNOWN_NUMBER. */
struct change {
    int64_t ns[2], noise_ns;
    enum verdict verdict;
};

void series_average(struct series *series, const struct block_sizes *sizes);
void series_add(struct series *sum, const struct series *part, double factor);
struct estimate series_estimate(const struct series *series, const struct block_sizes *sizes);
struct change change_judge(const struct estimate sides[2], enum confidence confidence, double floor_ns);

static inline bool change_is_known(const struct change *change) {
    return change->ns[0] >= 0 && change->ns[1] >= 0;
}

/* B less A; 0 if either is unknown. */
static inline int64_t change_difference(const struct change *change) {
    return change_is_known(change) ? change->ns[1] - change->ns[0] : 0;
}
