#include "store/summary/steps/iteration.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "store/summary/families.h"

#include <string.h>
#include <sys/param.h>

#define MAX_LAYERS 200
#define MIN_PAUSE_NS (50 * MICROSECOND_NS)

static const struct kernel_summary_row *token_row(const struct sequence *sequence, uint32_t token) {
    return (const struct kernel_summary_row *)sequence->kernels->rows.rows.items + token - 1;
}

static const char *token_name(const struct sequence *sequence, uint32_t token) {
    return names_text(sequence->kernels->names, token_row(sequence, token)->name);
}

bool token_is_optimizer(const struct sequence *sequence, uint32_t token) {
    return kernel_nature_of(token_name(sequence, token)).family == FAMILY_OPTIMIZER;
}

bool token_is_copy(const struct sequence *sequence, uint32_t token, const char *direction) {
    return token_row(sequence, token)->class == GPU_CLASS_MEMCPY &&
           strstr(token_name(sequence, token), direction);
}

/* Adds the names of a part to a set. Returns how many were new. */
static size_t add_names(struct intern_table *names, const struct sequence *sequence, size_t start,
                        size_t end) {
    size_t known = names->keys.count;
    for (size_t i = start; i < end; i++)
        intern_add(names, &sequence->items[i].token, sizeof(uint32_t), NULL);
    return names->keys.count - known;
}

/* How many names a part has that the level's period lacks. */
static size_t count_foreign(const struct sequence *sequence, const struct level *level, size_t start,
                            size_t end) {
    AUTO(intern_free) struct intern_table names = {0};
    add_names(&names, sequence, level->sample, level->sample + level->length);
    return add_names(&names, sequence, start, end);
}

/* Whether half of the period lies in runs of four names that it has had before. */
static bool has_layers(const struct sequence *sequence, const struct level *level) {
    AUTO(intern_free) struct intern_table runs = {0};
    uint64_t hash = 0;
    size_t repeated = 0, counted = 0;
    for (size_t i = 0; i < level->length; i++) {
        bool is_new;
        hash = context_next(CONTEXT_4_NAMES, hash, sequence->items[level->sample + i].token);
        intern_add(&runs, &hash, sizeof hash, &is_new);
        repeated += is_new ? 0 : MIN(4, i + 1 - counted);
        counted = is_new ? counted : i + 1;
    }
    return 2 * repeated >= level->length;
}

static bool has_one_pause(const struct sequence *sequence, const struct level *level) {
    int64_t idle_ns = 0, longest_ns = 0;
    for (size_t i = level->sample; i < level->sample + level->length; i++) {
        idle_ns += sequence->items[i].gap_ns;
        longest_ns = MAX(longest_ns, sequence->items[i].gap_ns);
    }
    return longest_ns >= MIN_PAUSE_NS && longest_ns > idle_ns / 2;
}

static enum evidence weigh(const struct sequence *sequence, const struct level *level) {
    AUTO(intern_free) struct intern_table names = {0};
    add_names(&names, sequence, level->sample, level->sample + level->length);
    bool copies = false;
    for (uint32_t id = 1; id <= names.keys.count; id++) {
        uint32_t token = *(const uint32_t *)intern_key(&names, id);
        if (token_is_optimizer(sequence, token))
            return EVIDENCE_OPTIMIZER;
        copies |= token_is_copy(sequence, token, "HtoD") || token_is_copy(sequence, token, "DtoH");
    }
    if (copies || has_one_pause(sequence, level))
        return EVIDENCE_HOST;
    return has_layers(sequence, level) ? EVIDENCE_LAYERS : EVIDENCE_NONE;
}

/* A longer period is the iteration if the shorter is its layer, and not if it merely adds what a job does
 * every so many steps. The more the shorter looks like an iteration, the more the longer must have of its
 * own. */
static bool supersedes(const struct sequence *sequence, const struct iteration *longer,
                       const struct iteration *shorter) {
    const struct level *level = &longer->level;
    if (2 * level->length < 3 * shorter->level.length || shorter->evidence == EVIDENCE_OPTIMIZER)
        return false;
    if (longer->evidence == EVIDENCE_OPTIMIZER)
        return true;
    size_t own = count_foreign(sequence, &shorter->level, level->sample, level->sample + level->length);
    if (shorter->evidence != EVIDENCE_NONE)
        return own >= 8 || (own >= 2 && longer->evidence > shorter->evidence);
    /* A stray kernel may come at even distances a few times by chance. */
    return own >= 2 || (level->witnesses >= 4 && level->exact == level->witnesses - 1);
}

/* The layers of a single iteration have other work on both sides. Those of two have it in between. */
static bool may_be_layer(const struct sequence *sequence, const struct iteration *iteration) {
    const struct level *level = &iteration->level;
    if (iteration->evidence >= EVIDENCE_HOST || level->regular > MAX_LAYERS)
        return false;
    size_t margin = level->length / 10;
    if (count_foreign(sequence, level, 0, level->first) &&
        count_foreign(sequence, level, level->last + margin, sequence->count))
        return true;
    return iteration->evidence == EVIDENCE_NONE &&
           count_foreign(sequence, level, level->first, sequence->count) >= 3;
}

bool iteration_find(const struct sequence *sequence, struct iteration *iteration_ret) {
    struct iteration best = {0};
    /* A name is the sturdiest witness. Runs of names serve where none is particular to the iteration. */
    for (enum context context = CONTEXT_NAME; context < CONTEXT_COUNT && best.evidence == EVIDENCE_NONE;
         context++) {
        struct row_list levels = {0};
        levels_find(sequence, context, &levels);
        for (EACH_ROW(const struct level, level, &levels)) {
            struct iteration found = {*level, weigh(sequence, level)};
            if (!best.level.length || supersedes(sequence, &found, &best))
                best = found;
        }
        free(levels.items);
    }
    *iteration_ret = best;
    return best.level.length && !may_be_layer(sequence, &best);
}
