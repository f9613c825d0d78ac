#pragma once

/* What the recorder and the boot code (src/boot) exchange to get the probe into a job. */

/* Every signal but those that a fault raises, and glibc's 33, on which another thread's setuid waits. */
#define BOOT_BLOCKED_SIGNALS 0xfffffffebffffb27

#define BOOT_MAILBOX_SIZE 4096
/* The mailbox, the saved vector registers, then a stack. */
#define BOOT_SCRATCH_SIZE 262144
#define BOOT_RED_ZONE 128

/* Offsets into struct boot_frame, for the assembly. */
#define BOOT_FRAME_BLOCKED_SIGNALS 0
#define BOOT_FRAME_SIGNAL_MASK 8
#define BOOT_FRAME_MAILBOX 16
#define BOOT_FRAME_REGISTERS 88

#ifndef __ASSEMBLER__

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

/* Addresses in the job's libc. */
struct boot_functions {
    uint64_t errno_location, pthread_create, pthread_detach, dlopen, dlsym, dlerror;
};

/* Whether a signal that arrives during the detour must end the system call that the thread was in. */
enum boot_interruption {
    BOOT_NOT_IN_CALL,
    BOOT_ANY_HANDLER_INTERRUPTS,
    BOOT_INTERRUPTS_WITHOUT_SA_RESTART,
};

/* Lies on the borrowed thread's stack, ending just below the red zone. */
struct boot_frame {
    uint64_t blocked_signals;
    uint64_t signal_mask; /* the thread's own */
    uint64_t mailbox;     /* where to map the scratch memory */
    uint64_t caught_signals;
    uint64_t interruption;
    struct boot_functions functions;
    /* In the order that they are popped. */
    uint64_t r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbx, rdx, rcx, rax, flags, rip;
};

static_assert(offsetof(struct boot_frame, blocked_signals) == BOOT_FRAME_BLOCKED_SIGNALS, "entry.S");
static_assert(offsetof(struct boot_frame, signal_mask) == BOOT_FRAME_SIGNAL_MASK, "entry.S");
static_assert(offsetof(struct boot_frame, mailbox) == BOOT_FRAME_MAILBOX, "entry.S");
static_assert(offsetof(struct boot_frame, r15) == BOOT_FRAME_REGISTERS, "entry.S");

enum boot_state {
    BOOT_STARTING,
    BOOT_NO_THREAD,   /* pthread_create failed with `error_number` */
    BOOT_WANTS_PROBE, /* the two descriptors await their contents */
    BOOT_LOAD,        /* the recorder's answer: they are filled, and `path` names the probe */
    BOOT_LOAD_FAILED, /* `error_text` points at dlerror's words */
    BOOT_QUIT,        /* the recorder's answer to a failure */
};

/* A page of the job's memory, which the recorder reads and writes from outside. */
struct boot_mailbox {
    volatile int32_t state;
    int32_t error_number;
    int32_t image_fd, session_fd; /* or a negative errno */
    uint64_t error_text;
    struct boot_functions functions;
    char entry_name[32];
    char path[256];
};

#endif
