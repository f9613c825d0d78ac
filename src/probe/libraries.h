#pragma once

/* The libraries that the job has loaded. Every use of the dynamic loader goes through here, because a fork
 * in the middle of one would leave the child's loader locked. For the probe's thread only. */

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

/* For the fork handlers: a fork waits, briefly, until the probe is out of the loader. */
void libraries_before_fork(void);
void libraries_after_fork(void);
/* atexit, whose lock a fork would leave held in the same way. */
void libraries_add_exit_handler(void (*handler)(void));

/* Copies out the path of the first loaded library whose file name matches the shell pattern. */
bool libraries_find(const char *pattern, char *path_ret, size_t size);
/* dlopen. The library is never closed, so pointers into it stay good. */
void *libraries_open(const char *path, int flags);
void *libraries_symbol(void *library, const char *name);

struct library_function {
    const char *name;
    size_t offset; /* of its pointer in the caller's struct */
};

/* Fills a struct of pointers from a list that ends in a null name. Returns the first missing name, or NULL.
 */
const char *libraries_bind(void *library, const struct library_function *functions, void *pointers);

enum memory_kind {
    MEMORY_OTHER,
    MEMORY_CODE,
    MEMORY_DATA,
    MEMORY_RELOCATED, /* data that the loader made read-only after filling it */
};

enum memory_kind libraries_memory_kind(const void *address);

typedef void export_visitor(const char *name, const unsigned char *code, size_t size, void *context);
/* Visits each function that an opened library exports. */
void libraries_each_export(void *library, export_visitor *visit, void *context);

typedef void import_visitor(const char *name, void **slot);
/* Visits the pointer behind each call, from any library, to an outside function whose name has `prefix`. */
void libraries_each_import(const char *prefix, import_visitor *visit);
