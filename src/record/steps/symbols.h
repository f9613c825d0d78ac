#pragma once

/* Finds a native function by name, in a process's program and libraries. It can take seconds. */

#include "base/nearest.h"
#include "observe/cpu/code_map.h"

/* x86-64 has as many breakpoint registers. */
#define MAX_SYMBOL_ADDRESSES 4

struct symbol_search {
    const char *name; /* as in the symbol table, or demangled, with or without scope and parameters */
    char *identifier; /* its last part, which a mangled name holds as it is */
    struct code_map map;
    size_t searched; /* of its binaries */
    size_t demangled;
    int closeness; /* of the matches, of which only the closest count */
    size_t count;  /* it may exceed the addresses */
    uint64_t addresses[MAX_SYMBOL_ADDRESSES];
    struct nearest nearest;
};

void symbol_search_start(struct symbol_search *search, const struct process *process, const char *name);
/* Looks in what the process has loaded since the last call. */
void symbol_search_more(struct symbol_search *search);
void symbol_search_binary(struct symbol_search *search, const struct binary *binary);
void symbol_search_free(struct symbol_search *search);
