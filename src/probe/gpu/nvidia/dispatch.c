#include "probe/gpu/nvidia/dispatch.h"

#include "probe/libraries.h"

#include <stdint.h>
#include <string.h>

/* The shape, in drivers 575 to 595:
 *     a prologue
 *     cmpl $0x321cba00, state(%rip)    81 3d, an offset, then the driver's mark for "shut down"
 *     a branch, and the copying of stack arguments
 *     call or jmp *slot(%rip)          ff 15 or ff 25, and an offset */
enum { PROLOGUE_LIMIT = 48, COPYING_LIMIT = 128, BEFORE_MARK = 6, CALL_SIZE = 6 };

void **dispatch_find_slot(const unsigned char *code, size_t size) {
    static const unsigned char mark[] = {0x00, 0xba, 0x1c, 0x32};
    const unsigned char *found =
        memmem(code, size < PROLOGUE_LIMIT ? size : PROLOGUE_LIMIT, mark, sizeof mark);
    if (!found || found < code + BEFORE_MARK || memcmp(found - BEFORE_MARK, "\x81\x3d", 2) != 0)
        return NULL;
    for (const unsigned char *at = found + sizeof mark;
         at < found + COPYING_LIMIT && at + CALL_SIZE <= code + size; at++) {
        if (at[0] != 0xff || (at[1] != 0x15 && at[1] != 0x25))
            continue;
        int32_t offset;
        memcpy(&offset, at + 2, sizeof offset);
        void **slot = (void **)(at + CALL_SIZE + offset);
        if ((uintptr_t)slot % sizeof *slot == 0 && libraries_memory_kind(slot) == MEMORY_DATA &&
            libraries_memory_kind(*slot) == MEMORY_CODE)
            return slot;
    }
    return NULL;
}
