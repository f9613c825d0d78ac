#include "store/summary/delays/ledger.h"

#include "base/cleanup.h"

/* Further places keep only their cause. */
#define MAX_PLACES 65536

static const char *const cause_names[] = {"none",   "launching", "sync",      "data",       "gc",     "gil",
                                          "no_cpu", "compiling", "host_work", "inner_work", "resting"};
const struct labels delay_cause_labels = {cause_names, COUNT_OF(cause_names), DELAY_NONE};

struct gap_kind {
    struct kind_key {
        struct delay_place unsampled;
        uint32_t is_stall, is_trailing, round;
    } key;
    int64_t time_ns, sampled_ns;
    int64_t seen_ns, given_ns; /* so far, while it is shared out */
};

struct share {
    struct share_key {
        struct delay_place place;
        uint32_t kind;
    } key;
    int64_t weight_ns;
};

uint32_t delay_ledger_add_time(struct delay_ledger *ledger, const struct delay_place *unsampled,
                               bool is_stall, int64_t time_ns) {
    struct kind_key key = {*unsampled, is_stall, ledger->is_trailing, ledger->round};
    if (ledger->kinds.rows.count >= MAX_PLACES && !TALLY_FIND(&ledger->kinds, struct gap_kind, key))
        key.unsampled = (struct delay_place){.cause = unsampled->cause};
    struct gap_kind *kind = TALLY_ROW(&ledger->kinds, struct gap_kind, key);
    kind->key = key;
    kind->time_ns += time_ns;
    return kind - (struct gap_kind *)ledger->kinds.rows.items;
}

void delay_ledger_add_sample(struct delay_ledger *ledger, uint32_t kind, const struct delay_place *place,
                             int64_t weight_ns) {
    if (weight_ns <= 0)
        return;
    struct share_key key = {*place, kind};
    if (ledger->shares.rows.count >= MAX_PLACES && !TALLY_FIND(&ledger->shares, struct share, key))
        key.place = (struct delay_place){.cause = place->cause};
    struct share *share = TALLY_ROW(&ledger->shares, struct share, key);
    share->key = key;
    share->weight_ns += weight_ns;
    ((struct gap_kind *)ledger->kinds.rows.items)[kind].sampled_ns += weight_ns;
}

static bool counts_when_trailing(enum delay_cause cause) {
    return cause == DELAY_COMPILING || cause == DELAY_DATA;
}

void delay_ledger_add_episode(struct delay_ledger *ledger, enum delay_cause cause, int64_t start_ns,
                              int64_t end_ns, int64_t delay_ns) {
    if (end_ns > start_ns && (!ledger->is_trailing || counts_when_trailing(cause)))
        episodes_add(&ledger->episodes[cause], start_ns, end_ns, delay_ns);
}

void delay_ledger_restart(struct delay_ledger *ledger) {
    ledger->round++;
    for (enum delay_cause cause = 0; cause < DELAY_CAUSE_COUNT; cause++)
        if (cause != DELAY_COMPILING)
            ledger->episodes[cause] = (struct episodes){0};
}

static void add_delay(struct tally *delays, const struct delay_place *place, int64_t delay_ns) {
    if (delay_ns <= 0)
        return;
    struct host_delay_row *row = TALLY_ROW(delays, struct host_delay_row, *place);
    row->place = *place;
    row->delay_ns += delay_ns;
}

/* Returns what it takes of the time that is judged. */
static int64_t give(struct tally *delays, struct gap_kind *kind, uint32_t round,
                    const struct delay_place *place, int64_t delay_ns) {
    kind->given_ns += delay_ns;
    bool is_judged = kind->key.round == round && !kind->key.is_trailing;
    bool counts = is_judged               ? place->cause != DELAY_NONE
                  : kind->key.is_trailing ? counts_when_trailing(place->cause)
                                          : place->cause == DELAY_COMPILING;
    if (!counts)
        return 0;
    add_delay(delays, place, delay_ns);
    return is_judged ? delay_ns : 0;
}

void delay_ledger_finish(struct delay_ledger *ledger, int64_t judged_ns, struct row_list *delays,
                         struct row_list *episodes) {
    struct tally rows = {0};
    for (EACH_ROW(const struct share, share, &ledger->shares.rows)) {
        struct gap_kind *kind = (struct gap_kind *)ledger->kinds.rows.items + share->key.kind;
        kind->seen_ns += share->weight_ns;
        /* Samples that cover less than half of the time do not stand for the rest. */
        bool covers = kind->sampled_ns > 0 && kind->sampled_ns >= kind->time_ns / 2;
        int64_t due_ns =
            covers ? (int64_t)((__int128)kind->time_ns * kind->seen_ns / kind->sampled_ns) : kind->seen_ns;
        judged_ns -= give(&rows, kind, ledger->round, &share->key.place, due_ns - kind->given_ns);
    }
    for (EACH_ROW(struct gap_kind, kind, &ledger->kinds.rows))
        judged_ns -= give(&rows, kind, ledger->round, &kind->key.unsampled, kind->time_ns - kind->given_ns);
    add_delay(&rows, &(struct delay_place){0}, judged_ns);
    *delays = tally_take_rows(&rows);
    for (enum delay_cause cause = DELAY_NONE + 1; cause < DELAY_CAUSE_COUNT; cause++)
        episodes_finish(&ledger->episodes[cause], cause, episodes);
    tally_free(&ledger->kinds);
    tally_free(&ledger->shares);
}
