/* Whatever occurs once in a period recurs at even distances. That is cheap to test for every name, and
 * leaves a few lengths, at which the periods themselves are compared. */

#include "base/cleanup.h"
#include "store/summary/steps/sequence.h"

#include <sys/param.h>

#define MAX_SKIP 8         /* names that one period may have in a row, and the other lack */
#define MAX_COMPARED 16384 /* names of a period */
#define MAX_PAIRS 16
#define MANY_WITNESSES 6
#define SHORT_PERIOD 16

static bool agree(const struct item *left, const struct item *right, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (left[i].token != right[i].token)
            return false;
    return true;
}

/* Moves past a difference, to the nearest place where three names agree again. */
static void realign(const struct item *items, size_t *left, size_t left_end, size_t *right,
                    size_t right_end) {
    for (size_t skipped = 1; skipped <= MAX_SKIP; skipped++)
        for (size_t i = 0; i <= skipped; i++) {
            size_t a = *left + i, b = *right + skipped - i;
            if (a < left_end && b < right_end &&
                agree(items + a, items + b, MIN(3, MIN(left_end - a, right_end - b)))) {
                *left = a;
                *right = b;
                return;
            }
        }
    ++*left;
    ++*right;
}

static size_t count_runs(const struct item *items, size_t start, size_t end) {
    size_t runs = 0;
    for (size_t i = start; i < end; i++)
        runs += i == start || items[i].token != items[i - 1].token;
    return runs;
}

double sequence_likeness(const struct sequence *sequence, size_t left, size_t left_count, size_t right,
                         size_t right_count) {
    size_t left_end = left + MIN(left_count, MAX_COMPARED),
           right_end = right + MIN(right_count, MAX_COMPARED);
    size_t runs =
        MAX(count_runs(sequence->items, left, left_end), count_runs(sequence->items, right, right_end));
    size_t same = 0;
    uint32_t last = 0;
    while (left < left_end && right < right_end) {
        if (sequence->items[left].token != sequence->items[right].token) {
            realign(sequence->items, &left, left_end, &right, right_end);
            continue;
        }
        same += sequence->items[left].token != last;
        last = sequence->items[left].token;
        left++;
        right++;
    }
    return runs ? (double)same / (double)runs : 0;
}

static size_t distance(size_t a, size_t b) {
    return MAX(a, b) - MIN(a, b);
}

static int compare_lengths(const void *left, const void *right) {
    return compare_numbers(*(const uint32_t *)left, *(const uint32_t *)right);
}

struct candidate {
    struct level level;
    const uint32_t *places;
};

/* Whether it recurs evenly over most of the sequence. `lengths` is scratch. */
static bool measure(const struct sequence *sequence, struct candidate *candidate, uint32_t *lengths) {
    struct level *level = &candidate->level;
    const uint32_t *places = candidate->places;
    size_t periods = level->witnesses - 1, in_one_launch = 0;
    for (size_t i = 0; i < periods; i++)
        lengths[i] = places[i + 1] - places[i];
    rows_sort(lengths, periods, sizeof *lengths, compare_lengths);
    size_t usual = level->length = lengths[(periods - 1) / 2];
    level->first = places[0];
    level->last = places[periods];
    size_t covered = MIN(level->first, usual) + MIN(sequence->count - level->last, usual);
    for (size_t i = 0; i < periods; i++) {
        size_t length = places[i + 1] - places[i];
        bool regular = distance(length, usual) <= usual / 10;
        if (length == usual && (i <= periods / 2 || !level->sample))
            level->sample = places[i] + 1;
        level->regular += regular;
        level->exact += distance(length, usual) <= usual / 50;
        level->short_ones += !regular && length < usual;
        covered += regular ? length : 0;
        uint64_t launch = sequence->items[places[i]].correlation_id;
        in_one_launch += launch && launch == sequence->items[places[i + 1]].correlation_id;
    }
    level->sample--;
    /* What repeats within one launch of a graph is a layer. */
    return usual > 1 && in_one_launch <= periods / 2 && 5 * level->regular >= 3 * periods &&
           4 * covered >= (level->witnesses < MANY_WITNESSES ? 3 : 2) * sequence->count;
}

/* The fewer and shorter the periods are, the more alike they must be. */
static bool periods_are_alike(const struct sequence *sequence, const struct candidate *candidate) {
    const struct level *level = &candidate->level;
    size_t length = level->length, periods = level->witnesses - 1;
    if (periods == 1) {
        size_t rest = sequence->count - length;
        return 10 * rest >= 9 * length && sequence_likeness(sequence, 0, rest, length, rest) >= 0.95;
    }
    double enough = level->witnesses < MANY_WITNESSES || length < SHORT_PERIOD ? 0.9 : 0.65;
    size_t tried = 0, alike = 0;
    for (size_t i = 0; i < periods; i += periods / MAX_PAIRS + 1) {
        size_t start = candidate->places[i], count = candidate->places[i + 1] - start;
        if (start == level->sample || distance(count, length) > length / 10)
            continue;
        tried++;
        alike += sequence_likeness(sequence, level->sample, length, start, count) >= enough;
    }
    return tried && 3 * alike >= 2 * tried;
}

static int compare_candidates(const void *left, const void *right) {
    const struct level *a = left, *b = right;
    int order = compare_numbers((int64_t)a->length, (int64_t)b->length);
    return order ? order : compare_numbers((int64_t)a->first, (int64_t)b->first);
}

/* What an evaluation pass runs too has short periods, and would cut that pass into steps. */
static bool is_better(const struct level *level, const struct level *other) {
    return level->regular + 2 * other->short_ones > other->regular + 2 * level->short_ones;
}

static void keep_best(const struct sequence *sequence, struct row_list *candidates, struct row_list *levels) {
    rows_sort(candidates->items, candidates->count, sizeof(struct candidate), compare_candidates);
    const struct candidate *all = candidates->items;
    for (size_t first = 0, next = 0; first < candidates->count; first = next) {
        const struct candidate *best = &all[first];
        size_t longest = best->level.length + best->level.length / 10;
        for (; next < candidates->count && all[next].level.length <= longest; next++)
            best = is_better(&all[next].level, &best->level) ? &all[next] : best;
        if (periods_are_alike(sequence, best))
            *(struct level *)row_list_append(levels, sizeof(struct level)) = best->level;
    }
}

void levels_find(const struct sequence *sequence, enum context context, struct row_list *levels) {
    size_t count = sequence->count;
    AUTO(intern_free) struct intern_table features = {0};
    AUTO_FREE uint32_t *ids = must_calloc(count, sizeof *ids);
    AUTO_FREE uint32_t *ends = must_calloc(count + 2, sizeof *ends);
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        hash = context_next(context, hash, sequence->items[i].token);
        ids[i] = intern_add(&features, &hash, sizeof hash, NULL);
        ends[ids[i] + 1]++;
    }
    /* A counting sort, after which a feature's places lie from ends[id - 1] to ends[id]. */
    for (size_t id = 1; id <= features.keys.count; id++)
        ends[id + 1] += ends[id];
    AUTO_FREE uint32_t *places = must_calloc(count, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[ends[ids[i]]++] = i;

    struct row_list candidates = {0};
    for (uint32_t id = 1; id <= features.keys.count; id++) {
        struct candidate candidate = {
            .level = {.context = context,
                      .witness = *(const uint64_t *)intern_key(&features, id),
                      .witnesses = ends[id] - ends[id - 1]},
            .places = places + ends[id - 1],
        };
        if (candidate.level.witnesses > 1 && measure(sequence, &candidate, ids))
            *(struct candidate *)row_list_append(&candidates, sizeof candidate) = candidate;
    }
    keep_best(sequence, &candidates, levels);
    free(candidates.items);
}
