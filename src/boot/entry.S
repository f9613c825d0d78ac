/* The detour that a borrowed thread takes. The recorder points the thread here, with a struct boot_frame at
 * its stack pointer, and lets go: from then on the thread finds its own way back. */

#include "wire/boot.h"

#include <sys/syscall.h>

/* x87, SSE, AVX, AVX-512 and APX: all that a call into libc can change. */
#define VECTOR_STATE 0x800e7

    .section .text.entry, "ax"
    .globl boot_entry
boot_entry:
    cld
    mov %rsp, %rbx
    lea BOOT_FRAME_BLOCKED_SIGNALS(%rbx), %rsi
    call set_signal_mask

    /* A stack of our own, as the thread's may be nearly used up. */
    mov BOOT_FRAME_MAILBOX(%rbx), %rdi
    mov $BOOT_SCRATCH_SIZE, %esi
    mov $3, %edx     /* PROT_READ | PROT_WRITE */
    mov $0x22, %r10d /* MAP_PRIVATE | MAP_ANONYMOUS */
    or $-1, %r8
    xor %r9d, %r9d
    mov $SYS_mmap, %eax
    syscall
    test %rax, %rax
    js resume
    mov %rax, %rbp
    lea BOOT_SCRATCH_SIZE(%rbp), %rsp

    mov $VECTOR_STATE, %eax
    xor %edx, %edx
    xsave64 BOOT_MAILBOX_SIZE(%rbp)
    mov %rbx, %rdi
    mov %rbp, %rsi
    call boot_start_thread
    mov $VECTOR_STATE, %eax
    xor %edx, %edx
    xrstor64 BOOT_MAILBOX_SIZE(%rbp)

    /* The mailbox now belongs to the new thread. */
    mov %rbx, %rsp
    lea BOOT_MAILBOX_SIZE(%rbp), %rdi
    mov $BOOT_SCRATCH_SIZE - BOOT_MAILBOX_SIZE, %esi
    mov $SYS_munmap, %eax
    syscall

resume:
    lea BOOT_FRAME_SIGNAL_MASK(%rbx), %rsi
    call set_signal_mask
    add $BOOT_FRAME_REGISTERS, %rsp
    .irp register, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbx, rdx, rcx, rax
    pop %\register
    .endr
    popfq
    ret $BOOT_RED_ZONE

set_signal_mask:
    mov $2, %edi /* SIG_SETMASK */
    xor %edx, %edx
    mov $8, %r10d
    mov $SYS_rt_sigprocmask, %eax
    syscall
    ret

    .section .note.GNU-stack, "", @progbits
