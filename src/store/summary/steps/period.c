#include "store/summary/steps/period.h"

#include "base/cleanup.h"
#include "store/summary/steps/iteration.h"

#include <sys/param.h>

#define MIN_EVENTS 20
/* So many names do not come equally often in each period by chance. */
#define MIN_UNORDERED_NAMES 16

/* Where in a period a step begins. An offset counts from the witness, and is from 1 to the length. */
struct phase {
    const struct sequence *sequence;
    const struct level *level;
    size_t start_offset, end_offset; /* at which the trace starts and ends; 0 if it does not fit the period */
};

static const struct item *item_at(const struct phase *phase, size_t offset) {
    return &phase->sequence->items[phase->level->sample + offset];
}

/* The shorter of two periods' gaps, since one long gap may be chance. */
static int64_t usual_gap_ns(const struct phase *phase, size_t offset) {
    const struct item *item = item_at(phase, offset);
    size_t at = phase->level->sample + offset, length = phase->level->length;
    const struct item *other = at + length < phase->sequence->count ? item + length
                               : at > length                        ? item - length
                                                                    : item;
    return other->token == item->token ? MIN(other->gap_ns, item->gap_ns) : item->gap_ns;
}

/* The offset after the optimizer's last kernel: the one that the longest run without any follows. */
static size_t find_update_end(const struct phase *phase) {
    struct tally known = {0};
    size_t length = phase->level->length, first = 0, previous = 0, best = 0, longest = 0;
    for (size_t offset = 1; offset <= length; offset++) {
        uint32_t token = item_at(phase, offset - 1)->token;
        int *answer = TALLY_ROW(&known, int, token);
        *answer = *answer ? *answer : token_is_optimizer(phase->sequence, token) ? 1 : -1;
        if (*answer < 0)
            continue;
        if (previous && offset - previous > longest) {
            longest = offset - previous;
            best = previous;
        }
        first = first ? first : offset;
        previous = offset;
    }
    tally_free(&known);
    return first + length - previous > longest ? previous : best;
}

/* A step begins where the GPU waits longest, usually for the next batch. Where it hardly waits, the end of
 * the optimizer, a copy from the host and the ends of the trace decide. */
static size_t choose_offset(const struct phase *phase) {
    if (phase->start_offset && phase->start_offset == phase->end_offset)
        return phase->start_offset;
    size_t length = phase->level->length, update_end = find_update_end(phase), best = length;
    double hint = (double)(item_at(phase, length)->start_ns - item_at(phase, 0)->start_ns) / 50, most = -1;
    for (size_t offset = 1; offset <= length; offset++) {
        double score = (double)usual_gap_ns(phase, offset);
        bool follows_update = update_end && (offset + length - update_end) % length <= length / 50;
        if (follows_update)
            score = 2 * score + (offset == update_end ? 2 : 1) * hint;
        if (offset == phase->start_offset || offset == phase->end_offset)
            score = 2 * score + hint;
        if (token_is_copy(phase->sequence, item_at(phase, offset)->token, "HtoD"))
            score = 2 * score + hint;
        if (score > most) {
            most = score;
            best = offset;
        }
    }
    return best;
}

static bool is_like_sample(const struct sequence *sequence, size_t start, size_t sample_start, size_t count) {
    return !count || sequence_likeness(sequence, start, count, sample_start, count) >= 0.9;
}

static uint32_t busiest_stream(const struct sequence *sequence) {
    AUTO(tally_free) struct tally counts = {0};
    uint32_t busiest = 0;
    size_t most = 0;
    for (const struct item *item = sequence->items; item < sequence->items + sequence->count; item++) {
        size_t count = ++*TALLY_ROW(&counts, size_t, item->stream);
        busiest = count > most ? item->stream : busiest;
        most = MAX(most, count);
    }
    return busiest;
}

/* Of the names that would serve as the witness, the offset of the last before `offset`. Counting the openers
 * from there leaves little room for a stray one. Work on a side stream may come much earlier or later. */
static size_t find_last_witness(const struct phase *phase, size_t offset) {
    const struct sequence *sequence = phase->sequence;
    const struct level *level = phase->level;
    if (level->context != CONTEXT_NAME)
        return 0;
    AUTO_FREE uint32_t *counts = must_calloc(sequence->kernels->rows.rows.count + 1, sizeof *counts);
    for (size_t i = 0; i < sequence->count; i++)
        counts[sequence->items[i].token]++;
    uint32_t stream = busiest_stream(sequence);
    for (size_t last = offset - 1; last; last--) {
        const struct item *item = item_at(phase, last);
        if (item->stream == stream &&
            labs((long)counts[item->token] - (long)level->witnesses) <= (level->witnesses > 3))
            return last;
    }
    return 0;
}

static struct period describe(const struct sequence *sequence, const struct level *level, bool ends_trace) {
    size_t length = level->length, head = level->first, tail = sequence->count - level->last;
    struct phase phase = {sequence, level, 0, 0};
    if (head < 2 * length &&
        is_like_sample(sequence, 0, level->sample + length - head % length, head % length))
        phase.start_offset = length - head % length;
    if (ends_trace && tail <= length && is_like_sample(sequence, level->last, level->sample, tail))
        phase.end_offset = tail;
    size_t offset = choose_offset(&phase), witness = find_last_witness(&phase, offset),
           lead = length - offset;
    struct period period = {
        .context = level->context,
        .witness = witness ? context_next(CONTEXT_NAME, 0, item_at(&phase, witness)->token) : level->witness,
        .opener = item_at(&phase, offset)->token,
        .length = length,
        .patience = offset - witness + length / 20 + 2,
        .wait_ns = item_at(&phase, offset)->gap_ns,
        .first_ordinals = {NO_ORDINAL, NO_ORDINAL},
    };
    for (size_t i = witness + 1; i <= offset; i++)
        period.opener_count += item_at(&phase, i)->token == period.opener;
    if (head < lead || !is_like_sample(sequence, head - lead, level->sample + offset, lead))
        return period;
    size_t start = head - lead;
    period.first_ordinals[0] = sequence->items[start].ordinal;
    if (level->context != CONTEXT_NAME && start >= length &&
        is_like_sample(sequence, start - length, start, length))
        period.first_ordinals[1] = sequence->items[start - length].ordinal;
    return period;
}

/* Streams may interleave differently in each step, which leaves the order within the busiest one. */
static bool find_ordered(const struct sequence *sequence, bool ends_trace, struct period *period_ret) {
    struct iteration of_all, of_stream;
    bool found = iteration_find(sequence, &of_all);
    if (found)
        *period_ret = describe(sequence, &of_all.level, ends_trace);
    if (found && of_all.evidence == EVIDENCE_OPTIMIZER)
        return true;

    uint32_t stream = busiest_stream(sequence);
    AUTO_FREE struct item *items = must_calloc(sequence->count, sizeof *items);
    struct sequence part = {items, 0, sequence->kernels};
    for (size_t i = 0; i < sequence->count; i++)
        if (sequence->items[i].stream == stream)
            items[part.count++] = sequence->items[i];
    if (part.count == sequence->count || 4 * part.count < sequence->count ||
        !iteration_find(&part, &of_stream) || (found && of_stream.evidence <= of_all.evidence))
        return found;
    *period_ret = describe(&part, &of_stream.level, ends_trace);
    period_ret->one_stream = true;
    period_ret->stream = stream;
    return true;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Whether the trace is whole steps that each run exactly the same kernels, in whatever order. */
static bool find_unordered(const struct sequence *sequence, struct period *period_ret) {
    const struct row_list *rows = &sequence->kernels->rows.rows;
    int64_t steps = 0, events = 0;
    for (EACH_ROW(const struct kernel_summary_row, row, rows)) {
        steps = common_divisor(row->count, steps);
        events += row->count;
    }
    if (steps < 2 || rows->count < MIN_UNORDERED_NAMES || sequence->count < 2 * (size_t)(events / steps))
        return false;
    const struct kernel_summary_row *all = rows->items;
    AUTO_FREE int64_t *seen = must_calloc(rows->count, sizeof *seen);
    for (int64_t i = 0, length = events / steps; i < (int64_t)sequence->count; i++) {
        size_t index = sequence->items[i].token - 1;
        if (++seen[index] > all[index].count / steps * (i / length + 1))
            return false;
    }
    const struct item *second = &sequence->items[events / steps];
    if (second->correlation_id && second->correlation_id == second[-1].correlation_id)
        return false;
    *period_ret = (struct period){
        .length = events / steps, .wait_ns = second->gap_ns, .first_ordinals = {NO_ORDINAL, NO_ORDINAL}};
    return true;
}

bool period_find(const struct sequence *sequence, bool ends_trace, struct period *period_ret) {
    if (sequence->count < MIN_EVENTS)
        return false;
    struct period unordered;
    bool found = find_ordered(sequence, ends_trace, period_ret);
    /* It is the more exact, but takes several steps for one if their stray kernels happen to be equal. */
    if (!find_unordered(sequence, &unordered) || (found && 2 * unordered.length > 3 * period_ret->length))
        return found;
    *period_ret = unordered;
    return true;
}
