#pragma once

/* What must be known of a process before a thread of it can be borrowed. Finding it changes nothing. */

#include "proc/image.h"
#include "wire/boot.h"

struct address_range {
    uint64_t start, end;
};

struct landing {
    struct boot_functions functions;
    uint64_t code_address;    /* unused padding after a library's code, with room for the boot code */
    uint64_t mailbox_address; /* far from anything mapped */
    /* libc, the loader and any other allocator: code that pthread_create may need a lock of. */
    LIST(struct address_range) locking_code;
    bool has_own_allocator;
    uint64_t syscall_function; /* libc's syscall(), through which other libraries wait */
    struct address_range vdso;
};

/* The error says why the probe cannot be loaded: a static or musl program, say. Its number is EAGAIN for a
 * program that is still being loaded. */
int landing_find(const struct process *process, struct landing *landing, struct error *err);
void landing_free(struct landing *landing);
