#include "probe/gpu/amd/slot.h"

#include "probe/libraries.h"

#include <stdint.h>
#include <string.h>

#define SKIP(code, bytes) skip(code, bytes, sizeof(bytes) - 1)

static bool skip(const char **code, const char *bytes, size_t size) {
    bool fits = memcmp(*code, bytes, size) == 0;
    *code += fits ? size : 0;
    return fits;
}

static void **take_address(const char **code) {
    int32_t offset;
    memcpy(&offset, *code, sizeof offset);
    *code += sizeof offset;
    return (void **)(*code + offset);
}

/* The function's whole body must be the one store. */
static void **find_store(const char *code) {
    SKIP(&code, "\xf3\x0f\x1e\xfa");                  /* endbr64 */
    bool has_frame = SKIP(&code, "\x55\x48\x89\xe5"); /* push %rbp; mov %rsp, %rbp */
    void **slot = NULL;
    if (SKIP(&code, "\x48\x89\x3d")) { /* mov %rdi, slot(%rip) */
        slot = take_address(&code);
    } else if (SKIP(&code, "\x48\x8d\x05")) { /* lea slot(%rip), %rax */
        slot = take_address(&code);
        slot = SKIP(&code, "\x48\x89\x38") ? slot : NULL; /* mov %rdi, (%rax) */
    } else if (SKIP(&code, "\x48\x8b\x05")) {             /* mov slot@GOT(%rip), %rax */
        void **entry = take_address(&code);
        slot = SKIP(&code, "\x48\x89\x38") ? *entry : NULL;
    }
    return (has_frame ? SKIP(&code, "\x5d\xc3") : SKIP(&code, "\xc3")) ? slot : NULL;
}

void *_Atomic *slot_set_by(void *library, const char *function) {
    const char *code = libraries_symbol(library, function);
    void **slot = code ? find_store(code) : NULL;
    return slot && libraries_memory_kind(slot) == MEMORY_DATA ? (void *_Atomic *)slot : NULL;
}
