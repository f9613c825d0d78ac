#include "observe/python/chain.h"

/* The innermost frames are confirmed before the rest is read, as they may not outlive a long walk. */
#define TIP_DEPTH 6
#ifndef CONFIRMATIONS
#define CONFIRMATIONS 2
#endif
#define DOUBTFUL_CONFIRMATIONS 12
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

static size_t find_frame(const struct python_chain *chain, size_t from,
                         const struct python_raw_frame *frame) {
    while (from < chain->depth &&
           (chain->frames[from].address != frame->address || chain->frames[from].code != frame->code))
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
        const struct python_raw_frame *expected = &chain->frames[matched ? first + matched : 0];
        if (matched && frame.address == expected->address && frame.code == expected->code &&
            frame.instruction == expected->instruction && frame.is_doubtful == expected->is_doubtful) {
            matched++;
        } else {
            first = find_frame(chain, from, &frame);
            matched = first < chain->depth && frame.is_doubtful == chain->frames[first].is_doubtful;
        }
        if (matched == TIP_DEPTH || (matched && first + matched == chain->depth))
            return first;
    }
    return chain->depth;
}

/* A doubtful state that lasts is real: a trace function runs, say, or C code drives a generator. */
static int confirmations_needed(const struct python_chain *chain, size_t from) {
    for (size_t i = from; i < chain->depth; i++)
        if (chain->frames[i].is_doubtful)
            return DOUBTFUL_CONFIRMATIONS;
    return CONFIRMATIONS;
}

bool python_chain_read(struct python_chain *chain, const struct python_reader *reader,
                       const struct python_layout *layout, uint64_t thread) {
    if (!begin(chain, reader, layout, thread, TIP_DEPTH))
        return false;
    if (!chain->depth)
        return true;
    for (int left = confirmations_needed(chain, 0); left > 0; left--)
        if (first_unchanged(chain, thread, 0) != 0)
            return false;
    if (chain->depth < TIP_DEPTH)
        return true;
    /* The rest stood still if the tip's outermost frame outlived the walk. */
    return extend(chain, PYTHON_MAX_DEPTH) && confirmations_needed(chain, TIP_DEPTH) == CONFIRMATIONS &&
           first_unchanged(chain, thread, TIP_DEPTH - 1) == TIP_DEPTH - 1;
}

bool python_chain_read_lasting(struct python_chain *chain, const struct python_reader *reader,
                               const struct python_layout *layout, uint64_t thread) {
    if (!begin(chain, reader, layout, thread, PYTHON_MAX_DEPTH))
        return false;
    if (!chain->depth)
        return true;
    size_t first = 0;
    for (int walks = 0, confirmed = 0; confirmed < confirmations_needed(chain, first); walks++) {
        if (walks == MAX_WALKS)
            return false;
        size_t unchanged = first_unchanged(chain, thread, first);
        /* The second walk may be the torn one. */
        if (unchanged == chain->depth) {
            confirmed = 0;
            continue;
        }
        confirmed = unchanged == first ? confirmed + 1 : 1;
        first = unchanged;
    }
    chain->depth -= first;
    memmove(chain->frames, chain->frames + first, chain->depth * sizeof *chain->frames);
    return true;
}
