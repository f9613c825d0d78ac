#include "analyze/cluster/fit.h"

#include <stdlib.h>
#include <sys/param.h>

/* Two runs of one job do not repeat their times as closely as this. */
#define SHARP_NS (25 * MICROSECOND_NS)
/* Hosts that keep time at all are closer, so past it another run is likelier than a wrong clock. */
#define FAR_NS SECOND_NS
#define CLEARLY_BETTER 3

#define PROBES 4
#define PARTNERS_PER_PROBE 256
#define QUICK_SAMPLES 8
#define FINALISTS 16

struct candidates {
    struct fit fits[FINALISTS + 4];
    size_t count;
};

double fit_doubt(const struct fit *fit) {
    double missed = (double)fit->samples / MAX(fit->pairs, 1);
    return ((double)fit->spread_ns + MIN_SLACK_NS / 2.0) * (1 + 8.0 / MAX(fit->pairs, 1)) * missed * missed;
}

static int64_t surprise_ns(const struct fit_question *question, const struct fit *fit) {
    return llabs(fit->shift.offset_ns - question->expected_ns);
}

static bool is_tight(const struct fit *fit) {
    return fit->spread_ns <= MIN_SLACK_NS + fit->transfer_ns / 50;
}

/* How far apart the ends of one collective usually are. Where ranks send different amounts it is more. */
static int64_t close_ns(const struct fit *fit, bool moved) {
    return 3 * MIN_SLACK_NS + fit->transfer_ns / (!moved && 4 * fit->uneven_pairs > fit->pairs ? 3 : 10);
}

/* `moved` is whether it took another offset than the expected one to make the lanes meet. */
static bool is_convincing(const struct fit_question *question, const struct fit *fit, bool moved) {
    bool most = 4 * fit->pairs >= 3 * fit->samples, some = 4 * fit->pairs >= fit->samples;
    bool close = fit->spread_ns <= close_ns(fit, moved);
    if (!fit->pairs || surprise_ns(question, fit) > question->leeway_ns)
        return false;
    if (!moved && !question->needs_close_ends)
        return some;
    if (!moved && fit->pairs < 3)
        return most && close && surprise_ns(question, fit) <= close_ns(fit, moved);
    if (surprise_ns(question, fit) > FAR_NS)
        return most && fit->pairs >= 4 && fit->spread_ns <= SHARP_NS;
    if (question->lane->arrivals->has_sequence)
        return most;
    return fit->pairs >= 3 && ((most && (close || !question->needs_close_ends)) || (some && is_tight(fit)));
}

/* Centres the shift on the pairs that it finds. */
static struct fit settle(const struct fit_question *question, struct shift shift) {
    struct fit fit = measure_fit(question->lane, question->reference, shift, MAX_SAMPLES);
    shift.offset_ns += fit.residual_ns;
    return fit.residual_ns ? measure_fit(question->lane, question->reference, shift, MAX_SAMPLES) : fit;
}

static bool is_beyond_doubt(const struct fit *fit) {
    return is_tight(fit) && 16 * fit->pairs >= 15 * fit->samples;
}

/* Takes a drift into account where that halves the doubt. */
static struct fit try_shift(const struct fit_question *question, struct shift shift) {
    struct fit fit = settle(question, shift);
    if (fit.pairs == fit.samples && fit.spread_ns <= MIN_SLACK_NS)
        return fit;
    struct shift line = measure_nearest(question->lane, question->reference, fit.shift, true);
    struct fit drifting = line.drift != 0 ? settle(question, line) : fit;
    return drifting.pairs && 2 * fit_doubt(&drifting) < fit_doubt(&fit) ? drifting : fit;
}

static void consider(const struct fit_question *question, struct shift shift, struct candidates *candidates) {
    struct fit fit = try_shift(question, shift);
    if (is_convincing(question, &fit, true))
        candidates->fits[candidates->count++] = fit;
}

static bool is_better(const struct fit_question *question, const struct fit *fit, const struct fit *other) {
    return fit_doubt(fit) != fit_doubt(other) ? fit_doubt(fit) < fit_doubt(other)
                                              : surprise_ns(question, fit) < surprise_ns(question, other);
}

static void keep_if_finalist(const struct fit_question *question, struct candidates *best, struct fit fit) {
    size_t at = best->count;
    for (; at > 0 && is_better(question, &fit, &best->fits[at - 1]); at--)
        best->fits[at] = best->fits[at - 1];
    best->fits[at] = fit;
    best->count = MIN(best->count + 1, FINALISTS);
}

/* Supposes of a few arrivals that each is any of the reference's nearby ones of its kind. */
static void search(const struct fit_question *question, struct candidates *candidates) {
    const struct lane *lane = question->lane, *other = question->reference->lane;
    int64_t heads_ns = other->arrivals->aligned_end_ns - lane->arrivals->aligned_end_ns;
    struct shift around = {.offset_ns = question->expected_ns};
    if (!measure_fit(lane, question->reference, around, 1).samples)
        around.offset_ns = heads_ns;
    struct candidates best = {0};
    for (size_t i = 0; i < PROBES; i++) {
        const struct arrival *probe = &lane->arrivals[i * (lane->count - 1) / (PROBES - 1)];
        size_t at =
            reference_find(question->reference, probe->kind, shift_apply(around, probe->aligned_end_ns));
        size_t end = MIN(at + PARTNERS_PER_PROBE / 2, other->count);
        for (at -= MIN(at, PARTNERS_PER_PROBE / 2); at < end; at++) {
            const struct arrival *partner = question->reference->by_kind[at];
            if (partner->kind != probe->kind)
                continue;
            struct shift shift = {.offset_ns = partner->aligned_end_ns - probe->aligned_end_ns};
            struct fit fit = measure_fit(lane, question->reference, shift, QUICK_SAMPLES);
            if (fit.pairs >= 3 || probe->has_sequence)
                keep_if_finalist(question, &best, fit);
        }
    }
    for (size_t i = 0; i < best.count; i++)
        consider(question, best.fits[i].shift, candidates);
    consider(question, (struct shift){.offset_ns = heads_ns}, candidates);
}

static bool are_rivals(const struct fit *best, const struct fit *other) {
    int64_t apart_ns =
        llabs(shift_apply(best->shift, other->shift.at_ns) - shift_apply(other->shift, other->shift.at_ns));
    return apart_ns > 2 * (best->spread_ns + other->spread_ns + MIN_SLACK_NS) &&
           fit_doubt(other) < CLEARLY_BETTER * fit_doubt(best);
}

/* Whether it pairs the first with the first and the last with the last, of equally many. */
static bool pairs_in_order(const struct fit_question *question, const struct fit *fit) {
    const struct lane *lane = question->lane, *other = question->reference->lane;
    int64_t head_ns = shift_apply(fit->shift, lane->arrivals->aligned_end_ns);
    return lane->count == other->count && fit->pairs == fit->samples && fit->spread_ns <= SHARP_NS &&
           llabs(head_ns - other->arrivals->aligned_end_ns) <= SHARP_NS;
}

/* A job that repeats itself exactly also fits when shifted by an iteration. */
static const struct fit *choose(const struct fit_question *question, const struct candidates *candidates) {
    const struct fit *fits = candidates->fits, *end = fits + candidates->count, *best = NULL;
    for (const struct fit *fit = fits; fit < end; fit++)
        best = !best || is_better(question, fit, best) ? fit : best;
    const struct fit *nearest = best, *in_order = best && pairs_in_order(question, best) ? best : NULL;
    for (const struct fit *fit = fits; fit < end; fit++) {
        if (are_rivals(best, fit) && surprise_ns(question, fit) < surprise_ns(question, nearest))
            nearest = fit;
        if (pairs_in_order(question, fit))
            in_order = fit;
    }
    for (const struct fit *fit = fits; fit < end; fit++)
        if (are_rivals(nearest, fit) && fit_doubt(fit) < CLEARLY_BETTER * fit_doubt(best) &&
            surprise_ns(question, fit) / CLEARLY_BETTER < surprise_ns(question, nearest))
            return in_order;
    return nearest;
}

bool fit_find(const struct fit_question *question, struct fit *fit_ret) {
    struct shift expected = {.offset_ns = question->expected_ns};
    *fit_ret = try_shift(question, expected);
    bool fits_as_stated = is_convincing(question, fit_ret, false);
    if (fits_as_stated && is_beyond_doubt(fit_ret))
        return true;
    struct candidates candidates = {0};
    consider(question, measure_nearest(question->lane, question->reference, expected, false), &candidates);
    if (question->hint_ns != question->expected_ns)
        consider(question, (struct shift){.offset_ns = question->hint_ns}, &candidates);
    const struct fit *found = choose(question, &candidates);
    bool is_sure = found && is_beyond_doubt(found) && found->pairs >= MAX_SAMPLES / 2;
    if (question->may_search && !is_sure) {
        search(question, &candidates);
        found = choose(question, &candidates);
    }
    /* A few loose pairs may agree better by chance than the right ones do. */
    bool overrules = found && (found->spread_ns <= SHARP_NS || found->pairs >= MAX_SAMPLES / 2) &&
                     CLEARLY_BETTER * fit_doubt(found) < fit_doubt(fit_ret);
    if (found && (overrules || !fits_as_stated))
        *fit_ret = *found;
    return fits_as_stated || found;
}
