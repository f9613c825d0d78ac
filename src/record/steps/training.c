#include "record/steps/training.h"

#define NOTABLE_PARTS 20
#define NOTABLE_NS 1000000

/* The first step begins with its first phase. The second shows how much a step does before that, as in a
 * loader that is no DataLoader. */
static bool has_notable_lead_in(const struct phases *phases, const struct found_step *second) {
    int64_t lead_in_ns =
        phases->done.items[phases_count_until(phases, second->start_ns)].start_ns - second->start_ns;
    return lead_in_ns > NOTABLE_NS && lead_in_ns > (second->end_ns - second->start_ns) / NOTABLE_PARTS;
}

/* The attach may have cut the first iteration. It is whole from the latest phase after which it holds all
 * that the second does, if that phase is also the second's first. Returns its start, or 0. */
static int64_t find_first_start(const struct phases *phases, int64_t first_end_ns, int64_t second_end_ns) {
    const struct phase *all = phases->done.items;
    size_t second = phases_count_until(phases, first_end_ns), end = phases_count_until(phases, second_end_ns);
    if (second == end || all[second].kind == PHASE_BACKWARD || all[second].kind == PHASE_OPTIMIZER)
        return 0;
    int64_t missing[PHASE_COUNT] = {0};
    for (size_t i = second; i < end; i++)
        missing[all[i].kind] += all[i].calls;
    for (size_t i = second; i-- > 0;) {
        missing[all[i].kind] -= all[i].calls;
        bool is_whole = all[i].kind == all[second].kind && all[i].subject == all[second].subject;
        /* Not the tokens, whose number varies. */
        for (size_t kind = 0; kind < PHASE_DECODE; kind++)
            is_whole &= missing[kind] <= 0;
        if (is_whole)
            return all[i].start_ns;
    }
    return 0;
}

void training_end_step(struct training *training, struct phases *phases, struct found_step ending,
                       struct ledger *ledger) {
    ending.kind = STEP_KIND_TRAINING;
    ending.start_ns = training->last_end_ns;
    training->last_end_ns = ending.end_ns;
    if (!ending.start_ns) {
        training->first = ending;
        return;
    }
    if (training->first.end_ns) {
        training->first.start_ns = find_first_start(phases, training->first.end_ns, ending.end_ns);
        if (training->first.start_ns) {
            training->first.lacks_start = has_notable_lead_in(phases, &ending);
            ledger_add_step(ledger, &training->first, phases);
        }
        training->first.end_ns = 0;
    }
    ledger_add_step(ledger, &ending, phases);
}

static bool is_update(const struct phase *phase) {
    return phase->kind == PHASE_OPTIMIZER && phase->calls;
}

/* Of the updates from `from` to before `again`, which are one round of the optimizers, the one that ends an
 * iteration: a new batch follows it, or failing that a forward pass. */
static const struct phase *choose_closer(const struct phase *from, const struct phase *again) {
    const struct phase *best = from, *update = from;
    int best_score = 0;
    for (const struct phase *phase = from; phase < again; phase++) {
        update = is_update(phase) ? phase : update;
        int score = phase->kind == PHASE_DATA_LOADING ? 2 : phase->kind == PHASE_FORWARD ? 1 : 0;
        if (score >= best_score) {
            best = update;
            best_score = score;
        }
    }
    return best;
}

void training_see_update(struct training *training, struct phases *phases, struct found_step ending,
                         struct ledger *ledger) {
    if (training->framework_ends_steps)
        return;
    const struct phase *update = &phases->done.items[phases->done.count - 1];
    uint64_t optimizer = update->subject;
    /* An iteration has ended somewhere once an optimizer updates for the second time. */
    for (const struct phase *earlier = phases->done.items; optimizer != training->closer && earlier < update;
         earlier++) {
        if (!is_update(earlier) || earlier->subject != optimizer || earlier->end_ns <= training->last_end_ns)
            continue;
        const struct phase *closer = choose_closer(earlier, update);
        struct found_step before = ending;
        before.end_ns = closer->end_ns;
        training->closer = closer->subject;
        training_end_step(training, phases, before, ledger);
        break;
    }
    if (optimizer == training->closer)
        training_end_step(training, phases, ending, ledger);
}
