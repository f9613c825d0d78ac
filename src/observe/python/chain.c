#include "observe/python/chain.h"

/* The innermost frames are confirmed before the rest is read, as they may not outlive a long walk. */
#define TIP_DEPTH 6
/* A job that repeats itself can tear two walks alike, so one agreement is not enough. */
#define TIP_CONFIRMATIONS 3
#define LASTING_CONFIRMATIONS 6
#define DOUBTFUL_CONFIRMATIONS 12
#define MAX_MISSES 8
#define MAX_WALKS 40

static bool extend(struct python_chain *chain, size_t depth) {
    while (chain->depth < depth) {
        enum python_step step = python_walk_next(&chain->walk, &chain->frames[chain->depth]);
        if (step != PYTHON_STEP_FRAME)
            return step == PYTHON_STEP_END;
        chain->depth++;
    }
    struct python_raw_frame beyond;
    if (depth == PYTHON_MAX_DEPTH)
        chain->is_cut = python_walk_next(&chain->walk, &beyond) != PYTHON_STEP_END;
    return true;
}

static bool begin(struct python_chain *chain, const struct python_reader *reader,
                  const struct python_layout *layout, uint64_t thread, size_t depth) {
    chain->depth = 0;
    chain->is_cut = false;
    return python_walk_start(&chain->walk, reader, layout, thread) && extend(chain, depth);
}

static bool same_frame(const struct python_raw_frame *a, const struct python_raw_frame *b) {
    return a->address == b->address && a->caller == b->caller && a->code == b->code &&
           a->is_doubtful == b->is_doubtful;
}

static bool same_call(const struct python_raw_frame *a, const struct python_raw_frame *b) {
    return same_frame(a, b) && a->instruction == b->instruction && a->disowns_callee == b->disowns_callee;
}

static size_t find_frame(const struct python_chain *chain, size_t from,
                         const struct python_raw_frame *frame) {
    while (from < chain->depth && !same_frame(&chain->frames[from], frame))
        from++;
    return from;
}

/* Walks again, and returns the innermost frame, from `from` on, that is still on the thread's stack under the
 * same calls; the chain's depth if there is none. That frame itself may have run on, or called others. */
static size_t first_unchanged(struct python_chain *chain, uint64_t thread, size_t from) {
    struct python_walk *walk = &chain->second_walk;
    if (!python_walk_start(walk, chain->walk.reader, chain->walk.layout, thread))
        return chain->depth;
    size_t first = chain->depth, matched = 0;
    struct python_raw_frame frame;
    for (int i = 0; i < PYTHON_MAX_DEPTH && python_walk_next(walk, &frame) == PYTHON_STEP_FRAME; i++) {
        if (matched && same_call(&chain->frames[first + matched], &frame)) {
            matched++;
        } else {
            first = find_frame(chain, from, &frame);
            matched = first < chain->depth;
        }
        if (matched == TIP_DEPTH || (matched && first + matched == chain->depth))
            return first;
    }
    return chain->depth;
}

/* A doubtful state that lasts is real: a trace function runs, say, or C code drives a generator. */
static bool has_doubt(const struct python_chain *chain, size_t from) {
    for (size_t i = from; i < chain->depth; i++)
        if (chain->frames[i].is_doubtful || (i > from && chain->frames[i].disowns_callee))
            return true;
    return false;
}

bool python_chain_read(struct python_chain *chain, const struct python_reader *reader,
                       const struct python_layout *layout, uint64_t thread) {
    if (!begin(chain, reader, layout, thread, TIP_DEPTH))
        return false;
    if (!chain->depth)
        return true;
    if (has_doubt(chain, 0))
        return false;
    for (int i = 0; i < TIP_CONFIRMATIONS; i++)
        if (first_unchanged(chain, thread, 0) != 0)
            return false;
    if (chain->depth < TIP_DEPTH)
        return true;
    /* The rest stood still if the tip's outermost frame outlived the walk. */
    return extend(chain, PYTHON_MAX_DEPTH) && !has_doubt(chain, 0) &&
           first_unchanged(chain, thread, TIP_DEPTH - 1) == TIP_DEPTH - 1;
}

bool python_chain_read_lasting(struct python_chain *chain, const struct python_reader *reader,
                               const struct python_layout *layout, uint64_t thread) {
    if (!begin(chain, reader, layout, thread, PYTHON_MAX_DEPTH))
        return false;
    if (!chain->depth)
        return true;
    size_t first = 0;
    int confirmed = 0, missed = 0;
    for (int walks = 0;
         confirmed < (has_doubt(chain, first) ? DOUBTFUL_CONFIRMATIONS : LASTING_CONFIRMATIONS); walks++) {
        if (walks == MAX_WALKS)
            return false;
        size_t unchanged = first_unchanged(chain, thread, first);
        if (unchanged < chain->depth) {
            confirmed = unchanged == first ? confirmed + 1 : 1;
            first = unchanged;
            continue;
        }
        /* Either walk may be the torn one; a doubtful outermost frame says that it is the first. */
        if (++missed > MAX_MISSES || chain->frames[chain->depth - 1].is_doubtful)
            return false;
    }
    chain->depth -= first;
    memmove(chain->frames, chain->frames + first, chain->depth * sizeof *chain->frames);
    return true;
}
