/* An entry point for each function of each table. It passes its number to nvtx_dispatch as a fourth
 * argument, which no function of NVTX has. */

#include "probe/nvtx/calls.h"

    .text
    .globl nvtx_thunks
    .hidden nvtx_thunks
nvtx_thunks:
    .set number, 0
    .rept NVTX_THUNK_TABLES * NVTX_FUNCTION_COUNT
    mov $number, %ecx
    .byte 0xe9 /* jmp, in the long form whatever the distance */
    .long nvtx_dispatch - . - 4
    .set number, number + 1
    .endr

    .section .note.GNU-stack, "", @progbits
