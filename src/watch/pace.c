#include "watch/pace.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LEAST_STEPS 5
#define MOST_STEPS 100
#define BLOCKS_IN_STEADY_TIME 10
/* The standard error that a block's mean should have, as a share of it. */
#define BLOCK_ERROR 0.05
#define ERRORS_IN_A_SLOWDOWN 3
#define HEAVIEST_STEP 5
#define TYPICAL_STRIDE 1.1
#define BLOCKS_TO_LEARN 5
#define BLOCKS_IN_A_RUN 3
#define MOST_THINNING 6

/* An evaluation or a checkpoint counts into one step, so none weighs more than a few typical ones. */
static double weigh(struct pace *pace, double duration_ns) {
    if (!pace->blocks && pace->block.steps < LEAST_STEPS)
        pace->typical_ns = MAX(pace->typical_ns, duration_ns);
    else
        pace->typical_ns *= duration_ns > pace->typical_ns ? TYPICAL_STRIDE : 1 / TYPICAL_STRIDE;
    return MIN(duration_ns, HEAVIEST_STEP * pace->typical_ns);
}

static void add_step(struct pace_block *block, int64_t end_ns, int64_t duration_ns, double weight) {
    if (block->steps++)
        block->squared_changes += (weight - block->last_weight) * (weight - block->last_weight);
    else
        block->since_ns = end_ns - duration_ns;
    block->step_ns += duration_ns;
    block->weights += block->last_weight = weight;
}

/* The mean weight, or 0 while the block needs more steps. Noise is judged from one step to the next, so that
 * a change of level hardly counts as any. */
static double close_block(struct pace *pace, int64_t end_ns) {
    const struct pace_block *block = &pace->block;
    if (block->steps < LEAST_STEPS || end_ns - block->since_ns < pace->steady_ns / BLOCKS_IN_STEADY_TIME)
        return 0;
    double steps = (double)block->steps, mean = block->weights / steps;
    double noise = block->squared_changes / (2 * steps) / (mean * mean);
    double error = sqrt(MAX(noise, pace->noise) / steps);
    if (pace->usual_ns > 0 && mean * (1 - ERRORS_IN_A_SLOWDOWN * error) > pace->limit_ns)
        return mean;
    if (block->steps < MOST_STEPS && error > BLOCK_ERROR)
        return 0;
    pace->noise += (MIN(noise, 1) - pace->noise) / 4;
    return mean;
}

static int compare_doubles(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static double quantile(const double *values, size_t count, size_t percent) {
    double sorted[PACE_SAMPLE];
    qsort(memcpy(sorted, values, count * sizeof *values), count, sizeof *values, compare_doubles);
    return sorted[((count - 1) * percent + 50) / 100];
}

static void forget_warm_up(struct pace *pace) {
    double latest = quantile(pace->sample + pace->sample_count - BLOCKS_TO_LEARN, BLOCKS_TO_LEARN, 100);
    while (pace->sample[0] > pace->factor * latest)
        memmove(pace->sample, pace->sample + 1, --pace->sample_count * sizeof *pace->sample);
}

/* Slow blocks too: a phase that keeps coming back is usual. */
static void remember(struct pace *pace, double mean) {
    if (pace->blocks++ % (1U << pace->thinning))
        return;
    if (pace->sample_count == PACE_SAMPLE) {
        for (pace->sample_count = 0; pace->sample_count < PACE_SAMPLE / 2; pace->sample_count++)
            pace->sample[pace->sample_count] = pace->sample[2 * pace->sample_count + 1];
        pace->thinning += pace->thinning < MOST_THINNING;
    }
    pace->sample[pace->sample_count++] = mean;
    if (!pace->thinning && pace->sample_count > BLOCKS_TO_LEARN)
        forget_warm_up(pace);
}

static void learn(struct pace *pace) {
    double median = pace->usual_ns = quantile(pace->sample, pace->sample_count, 50);
    double high = quantile(pace->sample, pace->sample_count, 90);
    pace->limit_ns = MAX(pace->factor * median, MIN(median + 2 * (high - median), pace->factor * high));
    /* The blocks of very uneven steps end before they are steady. */
    pace->limit_ns =
        MAX(pace->limit_ns, median * (1 + ERRORS_IN_A_SLOWDOWN * sqrt(pace->noise / MOST_STEPS)));
    pace->recovery_ns = pace->limit_ns;
}

static void see_slow_block(struct pace *pace, const struct pace_block *block, double mean, int64_t end_ns) {
    struct pace_run *run = &pace->run;
    /* The first may begin with quick steps. */
    if (run->blocks++) {
        run->steps += block->steps;
        run->step_ns += block->step_ns;
    } else {
        run->since_ns = block->since_ns;
    }
    run->highest_mean = MAX(run->highest_mean, mean);
    if (run->blocks < BLOCKS_IN_A_RUN || end_ns - run->since_ns < pace->steady_ns)
        return;
    pace->slow_ns = (double)run->step_ns / (double)run->steps;
    pace->slow_since_ns = run->since_ns;
    /* It is a new slowdown only if it gets as much worse again. */
    pace->limit_ns = MAX(run->highest_mean, (double)block->step_ns / (double)block->steps) *
                     pace->recovery_ns / pace->usual_ns;
    *run = (struct pace_run){0};
}

void pace_add(struct pace *pace, int64_t end_ns, int64_t duration_ns) {
    add_step(&pace->block, end_ns, duration_ns, weigh(pace, (double)duration_ns));
    double mean = close_block(pace, end_ns);
    if (mean <= 0)
        return;
    struct pace_block block = pace->block;
    pace->block = (struct pace_block){0};
    remember(pace, mean);
    pace->quick_blocks = mean <= pace->recovery_ns ? pace->quick_blocks + 1 : 0;
    if (pace->usual_ns > 0 && mean > pace->limit_ns) {
        see_slow_block(pace, &block, mean, end_ns);
        return;
    }
    pace->run = (struct pace_run){0};
    if (pace->sample_count < BLOCKS_TO_LEARN || (pace->slow_ns > 0 && pace->quick_blocks < BLOCKS_IN_A_RUN))
        return;
    pace->slow_ns = 0;
    learn(pace);
}

void pace_interrupt(struct pace *pace) {
    pace->block = (struct pace_block){0};
}
