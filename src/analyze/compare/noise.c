#include "analyze/compare/noise.h"

#include "store/manifest.h"

#include <math.h>
#include <sys/param.h>

/* It keeps the sums of a damaged profile's times within an integer. */
#define MAX_NS 0x1p58

/* Two-sided quantiles of Student's t, from 2 degrees of freedom on. */
static const double quantiles[][2 * BLOCKS - 3] = {
    [CONFIDENCE_99] = {9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.250, 3.169, 3.106, 3.055, 3.012,
                       2.977, 2.947, 2.921, 2.898, 2.878},
    [CONFIDENCE_99_9] = {31.599, 12.924, 8.610, 6.869, 5.959, 5.408, 5.041, 4.781, 4.587, 4.437, 4.318, 4.221,
                         4.140, 4.073, 4.015, 3.965, 3.922},
};

void series_average(struct series *series, const struct block_sizes *sizes) {
    double sum = 0, steps = 0;
    for (size_t block = 0; block < BLOCKS; block++) {
        sum += series->blocks[block];
        steps += sizes->steps[block];
    }
    series->mean = sum / steps;
    for (size_t block = 0; block < BLOCKS; block++)
        series->blocks[block] =
            sizes->steps[block] ? series->blocks[block] / sizes->steps[block] : series->mean;
}

void series_add(struct series *sum, const struct series *part, double factor) {
    sum->mean += factor * part->mean;
    for (size_t block = 0; block < BLOCKS; block++)
        sum->blocks[block] += factor * part->blocks[block];
}

struct estimate series_estimate(const struct series *series, const struct block_sizes *sizes) {
    double squares = 0;
    size_t used = 0;
    for (size_t block = 0; block < BLOCKS; block++) {
        double distance = series->blocks[block] - series->mean;
        squares += sizes->steps[block] ? distance * distance : 0;
        used += sizes->steps[block] > 0;
    }
    /* Ranks with different numbers of steps fill different blocks, which are no more evidence. */
    size_t blocks = MIN(used, sizes->most_of_a_process);
    return (struct estimate){series->mean, used > 1 ? squares / (double)((used - 1) * blocks) : 0, blocks};
}

/* Half of Welch's interval. */
static double margin_of(const struct estimate sides[2], enum confidence confidence) {
    double variance = sides[0].variance + sides[1].variance, divisor = 0;
    for (size_t side = 0; side < 2; side++)
        divisor += sides[side].variance * sides[side].variance / (double)(sides[side].blocks - 1);
    if (!(divisor > 0))
        return 0;
    size_t freedom = (size_t)(variance * variance / divisor + 1e-6);
    return quantiles[confidence][MIN(MAX(freedom, 2) - 2, COUNT_OF(*quantiles) - 1)] * sqrt(variance);
}

static int64_t whole_ns(double ns) {
    return isnan(ns) ? UNKNOWN_NUMBER : llround(fmin(fmax(ns, 0), MAX_NS));
}

struct change change_judge(const struct estimate sides[2], enum confidence confidence, double floor_ns) {
    struct change change = {
        {whole_ns(sides[0].mean), whole_ns(sides[1].mean)}, UNKNOWN_NUMBER, VERDICT_UNKNOWN};
    if (!change_is_known(&change) || MIN(sides[0].blocks, sides[1].blocks) < MIN_STEPS_FOR_NOISE)
        return change;
    change.noise_ns = whole_ns(fmax(margin_of(sides, confidence), floor_ns));
    int64_t difference = change_difference(&change);
    change.verdict =
        MAX(difference, -difference) > change.noise_ns ? VERDICT_BEYOND_NOISE : VERDICT_WITHIN_NOISE;
    return change;
}
