#pragma once

/* A program or library that the job runs code of. It is read from the very file that the job mapped, or from
 * the job's memory where that file is out of reach. Neither is mapped here, so neither can fault gputap. */

#include "observe/cpu/eh_frame.h"
#include "proc/image.h"

struct symbol_table {
    uint64_t symbols, count, strings; /* offsets in the file, or addresses in the job if there is no file */
};

struct binary {
    uint32_t id; /* from 1 */
    char *path;
    const char *file_name;
    uint64_t start, inode;         /* of its first mapping */
    uint64_t code_start, code_end; /* of a mapping of its code */

    /* From binary_open on, only `frames` changes. */
    bool is_open;
    int fd; /* or -1 */
    struct image image;
    struct symbol_table symbols;
    struct eh_frame frames;
};

/* Finds its tables. Whatever is missing or damaged stays empty. */
void binary_open(struct binary *binary, const struct process *process);
/* By the file's own addresses. All or nothing. */
bool binary_read(const struct binary *binary, uint64_t address, void *buffer, size_t size);
void binary_free(struct binary *binary);

/* Takes the .symtab, or else the .dynsym, and the place of .eh_frame, from the section headers of `fd`. */
void binary_read_sections(struct binary *binary);

struct symbol_query {
    uint64_t address;
    char *name; /* set to the symbol that covers the address, if any does; the caller frees it */
    void *owner;
    int rank;
};

/* One pass over the table answers all queries, which it sorts by address, so no table is held in memory. It
 * may run beside other uses of the binary. */
void binary_find_symbols(const struct binary *binary, struct symbol_query *queries, size_t count);
