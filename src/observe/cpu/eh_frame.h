#pragma once

/* Finds a function's entry in the .eh_frame of a program or library. It reads only the few bytes that it
 * needs, and trusts none. Addresses are as the file counts them. */

#include "base/memory.h"
#include "observe/cpu/bytes.h"

struct eh_index_entry {
    uint64_t function, entry;
};

/* Set the first fields and zero the rest. */
struct eh_frame {
    bool (*read)(const void *context, uint64_t address, void *buffer, size_t size); /* all or nothing */
    const void *context;
    uint64_t header;                /* of .eh_frame_hdr; or 0, as in some static programs */
    uint64_t section, section_size; /* of .eh_frame, for one without that header */

    bool is_indexed;
    uint64_t table, table_count; /* the header's sorted table */
    LIST(struct eh_index_entry) index;
};

struct eh_entry {
    uint64_t start, end; /* of the function */
    uint64_t code_factor, data_factor;
    bool is_signal_frame;
    struct bytes common_program, program;
    uint8_t *common_copy, *copy;
};

/* False if no entry covers the address. The entry needs freeing either way. */
bool eh_frame_find(struct eh_frame *frames, uint64_t address, struct eh_entry *entry);
void eh_entry_free(struct eh_entry *entry);
void eh_frame_free(struct eh_frame *frames);
