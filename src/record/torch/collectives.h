#pragma once

/* Joins what the ranges around a collective each know of it into one row of collective_specs. */

#include "record/probe_rows.h"

/* gloo starts its work on a thread of its own, possibly long after the call. */
#define RECENT_COLLECTIVE_CALLS 1024

struct collective_call {
    struct torch_collective facts;
    uint32_t name;
    bool is_open;
};

struct collective_calls {
    struct collective_call recent[RECENT_COLLECTIVE_CALLS];
    size_t count;
    struct intern_table specs;
    uint32_t forgotten_specs;
};

/* Takes a range's part as it begins. Returns the id of the spec that its span is to have, or 0. */
uint32_t collective_calls_add(struct collective_calls *calls, struct probe_rows *rows,
                              const struct torch_collective *part, uint32_t name);
/* Tells that the range of a TORCH_COLLECTIVE_CALL has ended. */
void collective_calls_end(struct collective_calls *calls, uint64_t serial);
