#include "store/demangle.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <libiberty/demangle.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

/* libiberty keeps all its state on the stack: a few hundred bytes for each byte of input, and a table of
 * scopes. A thread of its own makes that safe whatever the caller's stack is. */
#define STACK_BYTES (16 << 20)
#define MAX_SCOPE_TABLE_BYTES (4 << 20)
#define SCOPE_PAIR_BYTES 64

struct demangling {
    const char *mangled;
    bool succeeded;
    jmp_buf abandon;
    size_t length;
    char text[DEMANGLE_MAX_OUTPUT_BYTES + 1];
};

/* An upper bound. The table grows with templates times references to template parameters. */
static size_t scope_table_bytes(const char *mangled) {
    size_t templates = 0, references = 0;
    for (const char *at = mangled; *at; at++) {
        templates += *at == 'I';
        references += (*at == 'R' || *at == 'O') && (at[1] == 'T' || at[1] == 'S');
    }
    return templates * references * SCOPE_PAIR_BYTES;
}

/* Back-references can double the output every few bytes. Jumping out leaks nothing, as no heap is in use. */
static void append(const char *piece, size_t size, void *context) {
    struct demangling *work = context;
    if (size > DEMANGLE_MAX_OUTPUT_BYTES - work->length)
        longjmp(work->abandon, 1);
    memcpy(work->text + work->length, piece, size);
    work->length += size;
}

static void *run_demangler(void *context) {
    struct demangling *work = context;
    /* Safe here: the demangler takes no lock and allocates nothing. NOLINTNEXTLINE(cert-pos47-c) */
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    if (setjmp(work->abandon) == 0)
        work->succeeded = cplus_demangle_v3_callback(
            work->mangled, DMGL_PARAMS | DMGL_TYPES | DMGL_NO_RECURSE_LIMIT, append, work);
    return NULL;
}

/* Some names keep the demangler searching for hours before it prints a byte. */
static void join_or_cancel(pthread_t thread) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += DEMANGLE_MAX_SECONDS;
    if (pthread_timedjoin_np(thread, NULL, &deadline) == 0)
        return;
    pthread_cancel(thread);
    pthread_join(thread, NULL);
}

char *demangle(const char *mangled) {
    if (strlen(mangled) > DEMANGLE_MAX_INPUT_BYTES || scope_table_bytes(mangled) > MAX_SCOPE_TABLE_BYTES)
        return NULL;
    AUTO_FREE struct demangling *work = must_calloc(1, sizeof *work);
    work->mangled = mangled;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, run_demangler, work) == 0)
        join_or_cancel(thread);
    pthread_attr_destroy(&attributes);
    return work->succeeded ? must_strdup(work->text) : NULL;
}
