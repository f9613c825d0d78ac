#include "analyze/cluster/fit.h"

#include "analyze/cluster/candidates.h"

#include <sys/param.h>

/* Hosts that keep time at all are closer, so past it another run is likelier than a wrong clock. */
#define FAR_NS SECOND_NS
#define CLEARLY_BETTER 2

#define PROBES 4
#define PARTNERS_PER_PROBE 256
#define QUICK_SAMPLES 8

double fit_scatter(const struct fit *fit) {
    double missed = (double)fit->samples / MAX(fit->pairs, 1);
    return (double)(fit->spread_ns + MICROSECOND_NS) * missed * missed;
}

double fit_doubt(const struct fit *fit) {
    return fit_scatter(fit) * (1 + 8.0 / MAX(fit->pairs, 1));
}

static bool is_tight(const struct fit *fit) {
    return fit->spread_ns <= MAX(MIN_SLACK_NS, fit->transfer_ns / 50);
}

int64_t fit_close_ns(int64_t transfer_ns, bool is_uneven) {
    return 3 * MIN_SLACK_NS + transfer_ns / (is_uneven ? 3 : 10);
}

static int64_t close_ns(const struct fit *fit, bool moved) {
    return fit_close_ns(fit->transfer_ns, !moved && 4 * fit->uneven_pairs > fit->pairs);
}

/* `moved` is whether it took another offset than the expected one to make the lanes meet. */
static bool is_convincing(const struct fit_question *question, const struct fit *fit, bool moved) {
    bool most = 4 * fit->pairs >= 3 * fit->samples, some = 4 * fit->pairs >= fit->samples;
    bool close = fit->spread_ns <= close_ns(fit, moved);
    if (!fit->pairs || fit_surprise_ns(question, fit) > question->leeway_ns)
        return false;
    if (!moved && !question->needs_close_ends && (question->on_host || (most && fit->pairs >= 3)))
        return some;
    if (!moved && !question->needs_close_ends)
        return some && close && fit_surprise_ns(question, fit) <= MAX(fit->transfer_ns, close_ns(fit, moved));
    if (!moved && fit->pairs < 3)
        return most && close;
    if (fit_surprise_ns(question, fit) > FAR_NS)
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

bool fit_is_beyond_doubt(const struct fit *fit) {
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
        candidates_add(candidates, question, &fit);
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
                candidates_add(&best, question, &fit);
        }
    }
    for (size_t i = 0; i < best.count; i++)
        consider(question, best.fits[i].shift, candidates);
    consider(question, (struct shift){.offset_ns = heads_ns}, candidates);
}

bool fit_find(const struct fit_question *question, struct fit *fit_ret) {
    struct shift expected = {.offset_ns = question->expected_ns};
    *fit_ret = try_shift(question, expected);
    /* One or two pairs agree with the offset that they set, so only its size tells of them. */
    if (fit_ret->pairs < 3)
        fit_ret->spread_ns = MAX(fit_ret->spread_ns, fit_surprise_ns(question, fit_ret));
    bool fits_as_stated = is_convincing(question, fit_ret, false);
    if (fits_as_stated && fit_is_beyond_doubt(fit_ret) && fit_ret->pairs >= QUICK_SAMPLES)
        return true;
    struct candidates candidates = {0};
    if (fits_as_stated)
        candidates_add(&candidates, question, fit_ret);
    consider(question, measure_nearest(question->lane, question->reference, expected, false), &candidates);
    if (question->leeway_ns == ANY_LEEWAY && question->hint_ns != question->expected_ns)
        consider(question, (struct shift){.offset_ns = question->hint_ns}, &candidates);
    if (question->may_search)
        search(question, &candidates);
    /* A few loose pairs may agree better by chance than the right ones do. */
    const struct fit *best = candidates.fits;
    if (fits_as_stated && (CLEARLY_BETTER * fit_doubt(best) > fit_doubt(fit_ret) ||
                           (best->spread_ns > SHARP_NS && best->pairs < MAX_SAMPLES / 2)))
        return true;
    const struct fit *chosen = candidates_choose(&candidates, question);
    if (chosen)
        *fit_ret = *chosen;
    return chosen;
}
