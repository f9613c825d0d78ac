/* Entered with a struct write_rest_frame at the stack pointer, and the call for the rest in the registers. */

#include "boot/write_rest.h"
#include "wire/boot.h"

    .section .last, "ax"
    syscall
    /* After some bytes, an error shows as a short count. */
    test %rax, %rax
    jns 1f
    xor %eax, %eax
1:  add %rsi, %rax
    pop %rsi
    sub %rsi, %rax
    pop %rdx
    ret $BOOT_RED_ZONE
    .org WRITE_REST_CODE_SIZE

    .section .note.GNU-stack, "", @progbits
