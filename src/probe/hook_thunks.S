/* An entry point per hook. Each passes its number to hook_dispatch as a third floating-point argument,
 * which leaves the job's own arguments where they are. */

#include "probe/hook.h"

    .text
    .globl hook_thunks
    .hidden hook_thunks
    .balign HOOK_THUNK_SIZE
hook_thunks:
    .set number, 0
    .rept HOOK_CAPACITY
    mov $number, %eax
    cvtsi2sd %eax, %xmm2
    jmp hook_dispatch
    .balign HOOK_THUNK_SIZE
    .set number, number + 1
    .endr

    .section .note.GNU-stack, "", @progbits
