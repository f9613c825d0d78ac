#include "registers.h"

#define SPINS 500000
#define LOW_16 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define HIGH_16 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31

.macro move storing, instruction, memory, register
    .if \storing
    \instruction \register, \memory
    .else
    \instruction \memory, \register
    .endif
.endm

.macro move_vectors storing
    cmpl $32, 8(%rsp)
    jb 1f
    je 2f
    .irp n, LOW_16, HIGH_16
    move \storing, vmovdqu64, 64*\n(%rdi), %zmm\n
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    move \storing, kmovq, REGISTERS_MASKS+8*\n(%rdi), %k\n
    .endr
    jmp 3f
1:  .irp n, LOW_16
    move \storing, movdqu, 64*\n(%rdi), %xmm\n
    .endr
    jmp 3f
2:  .irp n, LOW_16
    move \storing, vmovdqu, 64*\n(%rdi), %ymm\n
    .endr
3:
.endm

.macro move_general storing
    .set offset, REGISTERS_GENERAL
    .irp name, rax, rbx, rdx, rsi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
    move \storing, mov, offset(%rdi), %\name
    .set offset, offset + 8
    .endr
.endm

    .text
    .globl registers_hold
registers_hold:
    .irp name, rbx, rbp, r12, r13, r14, r15, rsi, rax
    push %\name
    .endr
    stmxcsr (%rsp)

    move_vectors 0
    ldmxcsr REGISTERS_MXCSR(%rdi)
    fildq REGISTERS_X87(%rdi)
    pushq REGISTERS_FLAGS(%rdi)
    popfq
    .irp n, LOW_16
    mov REGISTERS_RED_ZONE+8*\n(%rdi), %rax
    mov %rax, -128+8*\n(%rsp)
    .endr
    move_general 0

    /* `loop` leaves the flags alone. */
    mov $SPINS, %ecx
0:  loop 0b

    move_general 1
    .irp n, LOW_16
    mov -128+8*\n(%rsp), %rax
    mov %rax, REGISTERS_RED_ZONE+8*\n(%rdi)
    .endr
    pushfq
    popq REGISTERS_FLAGS(%rdi)
    cld
    fistpq REGISTERS_X87(%rdi)
    stmxcsr REGISTERS_MXCSR(%rdi)
    move_vectors 1

    ldmxcsr (%rsp)
    .irp name, rax, rsi, r15, r14, r13, r12, rbp, rbx
    pop %\name
    .endr
    ret

    .section .note.GNU-stack, "", @progbits
