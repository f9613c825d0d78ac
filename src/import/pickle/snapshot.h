#pragma once

/* A PyTorch memory snapshot, on its way to a sink. */

#include "import/importer.h"
#include "import/pickle/pickle.h"

struct snapshot {
    struct pickle pickle;
    struct sink *sink;
    /* By value: a text's name, a frame's place in `frames` plus 1, or a list of frames' stack id plus 1. */
    uint32_t *known;
    LIST(struct snapshot_frame) frames;
};

struct snapshot_frame {
    struct native_stack_row row;
    bool is_plumbing;
};

/* 0 unless the value is a text. */
uint32_t snapshot_name(struct snapshot *snapshot, pickle_value value);
/* The stack of a list of frames, innermost first. */
uint32_t snapshot_stack(struct snapshot *snapshot, pickle_value list);
