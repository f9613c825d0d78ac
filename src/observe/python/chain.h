#pragma once

/* Reads the frames of a thread that keeps running. One walk can mix frames of different moments, so a chain
 * counts only once further walks have found its inner end unchanged. Allocates nothing. */

#include "observe/python/walker.h"

#define PYTHON_MAX_DEPTH 1024

struct python_chain {
    struct python_raw_frame frames[PYTHON_MAX_DEPTH]; /* innermost first */
    size_t depth;
    bool is_cut; /* there are frames further out */
    struct python_walk walk, second_walk;
};

/* The whole chain. False if its innermost frame returned meanwhile, or any frame is doubtful. */
bool python_chain_read(struct python_chain *chain, const struct python_reader *reader,
                       const struct python_layout *layout, uint64_t thread);
/* The chain without those inner frames that returned meanwhile. False if none stayed. */
bool python_chain_read_lasting(struct python_chain *chain, const struct python_reader *reader,
                               const struct python_layout *layout, uint64_t thread);
