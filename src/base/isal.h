#pragma once

/* ISA-L, which packs and unpacks gzip. It is loaded on demand, so that a node which only records does not
 * need it. */

#include <dlfcn.h>
#include <isa-l/igzip_lib.h>

#define ISAL_LIBRARY "libisal.so.2"
/* For an error, after "needs ". */
#define ISAL_NEEDED ISAL_LIBRARY "; put the one that came with gputap beside libduckdb.so"

static inline void *isal_find(const char *name) {
    void *library = dlopen(ISAL_LIBRARY, RTLD_NOW);
    return library ? dlsym(library, name) : NULL;
}

/* A pointer of that function's type, or NULL if the library is missing. */
#define ISAL_FUNCTION(name) ((__typeof__(name) *)isal_find(#name))
