#pragma once

/* What code lies at each address of the job, and the rules for unwinding it. It follows the job's changes. */

#include "observe/cpu/binary.h"
#include "observe/cpu/frame_rules.h"

struct code_range {
    uint64_t start, end;
    struct binary *binary; /* NULL for code that the job generated */
};

/* Set `process` and zero the rest. */
struct code_map {
    const struct process *process;
    LIST(struct code_range) ranges; /* in address order */
    LIST(struct binary *) binaries; /* all that were ever seen; they hold until code_map_free */
    struct intern_table binary_keys;
    bool has_changed;
    bool is_in_doubt; /* the job may have mapped code untold */
    int64_t read_ns, read_cost_ns;
    struct intern_table rule_keys, expressions;
    LIST(struct frame_rules) rules; /* by the key's id; `function` is 0 where there are none */
};

struct code_place {
    struct binary *binary;           /* or NULL */
    uint64_t address;                /* as the binary counts; as the job does, where there is none */
    const struct frame_rules *rules; /* or NULL; they hold until the next call */
};

/* False if no code lies there. */
bool code_map_find(struct code_map *map, uint64_t address, struct code_place *place);
/* Whether code lay there when the map was last read. */
bool code_map_has(const struct code_map *map, uint64_t address);
/* Tells that the job has mapped code there. */
void code_map_note_change(struct code_map *map, uint64_t start, uint64_t size);
/* Reads the job's map now. */
void code_map_read(struct code_map *map);
/* Reads it if that is due. */
void code_map_refresh(struct code_map *map);
void code_map_free(struct code_map *map);
