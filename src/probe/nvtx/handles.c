#include "probe/nvtx/handles.h"

#include "base/hash.h"

#include <stdatomic.h>

/* A page takes memory only once it is written. */
#define TEXTS_SIZE (4 << 20)
#define RECENT_SLOTS (1 << 14)

static char texts[TEXTS_SIZE];
static _Atomic uint32_t used_bytes;
/* By hash, so that a job which registers the same text again and again does not use up the room. */
static _Atomic uint32_t recent[RECENT_SLOTS];

const void *handles_make(const char *text, size_t size) {
    _Atomic uint32_t *slot = &recent[hash_bytes(text, size) % RECENT_SLOTS];
    uint32_t offset = *slot;
    if (offset && strncmp(texts + offset, text, size) == 0 && !texts[offset + size])
        return texts + offset;
    offset = used_bytes;
    do {
        if (offset + size + 2 > TEXTS_SIZE)
            return NULL;
    } while (!atomic_compare_exchange_weak(&used_bytes, &offset, offset + size + 1));
    memcpy(texts + offset + 1, text, size);
    *slot = offset + 1;
    return texts + offset + 1;
}

const char *handles_text(const void *handle) {
    return (uintptr_t)handle - (uintptr_t)texts < TEXTS_SIZE ? handle : NULL;
}
