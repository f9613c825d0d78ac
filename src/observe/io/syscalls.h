#pragma once

/* The names of system calls and their errors. */

#include <stdint.h>

struct syscall_text {
    char text[32];
};

/* "openat"; "syscall_999" for a number that is newer than this build, and "i386_4" for a 32-bit call. */
struct syscall_text syscall_name(uint32_t number);
/* "ENOENT"; empty if the result is no error. */
struct syscall_text syscall_error_name(int64_t result);
