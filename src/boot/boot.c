/* Runs in the job before the probe is there, from the padding after a library's code. It has no data and
 * no relocations, and every byte counts. */

#include "wire/boot.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#define PATIENCE_MS 2000
#define SYSCALL_INSTRUCTION_SIZE 2

void boot_start_thread(struct boot_frame *frame, struct boot_mailbox *mailbox);

static inline long call_kernel(long number, long first, long second) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second) : "rcx", "r11", "memory");
    return number;
}

static __attribute__((noinline)) void await_answer(struct boot_mailbox *mailbox, int32_t question) {
    struct timespec millisecond = {.tv_nsec = 1000000};
    __asm__ volatile("" ::: "memory"); /* the recorder reads the other fields once it sees the question */
    mailbox->state = question;
    for (int i = 0; i < PATIENCE_MS && mailbox->state == question; i++)
        call_kernel(SYS_nanosleep, (long)&millisecond, 0);
}

/* On a new thread, which holds none of the job's locks and may wait for the loader's. */
static void *load_probe(struct boot_mailbox *mailbox) {
    const struct boot_functions *libc = &mailbox->functions;
    ((int (*)(void *))libc->pthread_detach)(__builtin_thread_pointer());
    uint64_t name = 0x706174757067; /* "gputap" */
    mailbox->image_fd = (int32_t)call_kernel(SYS_memfd_create, (long)&name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int session_fd = (int)call_kernel(SYS_memfd_create, (long)&name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    mailbox->session_fd = session_fd;
    await_answer(mailbox, BOOT_WANTS_PROBE);

    void (*run_probe)(int session_fd) = NULL;
    if (mailbox->state == BOOT_LOAD) {
        void *probe = ((void *(*)(const char *, int))libc->dlopen)(mailbox->path, RTLD_NOW);
        if (probe)
            run_probe = ((void *(*)(void *, const char *))libc->dlsym)(probe, mailbox->entry_name);
        if (!run_probe) {
            mailbox->error_text = ((uint64_t(*)(void))libc->dlerror)();
            await_answer(mailbox, BOOT_LOAD_FAILED);
        }
    }
    call_kernel(SYS_close, mailbox->image_fd, 0);
    call_kernel(SYS_munmap, (long)mailbox, BOOT_MAILBOX_SIZE);
    if (run_probe)
        run_probe(session_fd);
    else
        call_kernel(SYS_close, session_fd, 0);
    return NULL;
}

static inline int handler_restarts_calls(long signal) {
    struct {
        uint64_t handler, flags, restorer, mask;
    } action;
    action.flags = 0;
    register long mask_size __asm__("r10") = sizeof action.mask;
    long number = SYS_rt_sigaction;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(signal), "S"(0), "d"(&action), "r"(mask_size)
                     : "rcx", "r11", "memory");
    return (action.flags & SA_RESTART) != 0;
}

/* A signal that came during the detour would have woken the thread from its system call. Going back into
 * that call after the handler could make the job sleep through a shutdown request. */
static inline void keep_interruption(struct boot_frame *frame) {
    uint64_t pending = 0;
    call_kernel(SYS_rt_sigpending, (long)&pending, sizeof pending);
    pending &= frame->caught_signals & ~frame->signal_mask;
    if (!pending || frame->interruption == BOOT_NOT_IN_CALL ||
        (frame->interruption == BOOT_INTERRUPTS_WITHOUT_SA_RESTART &&
         handler_restarts_calls(__builtin_ctzll(pending) + 1)))
        return;
    frame->rax = -EINTR;
    frame->rip += SYSCALL_INSTRUCTION_SIZE;
}

/* On the borrowed thread, with signals blocked; the new thread inherits that. */
void boot_start_thread(struct boot_frame *frame, struct boot_mailbox *mailbox) {
    int *thread_errno = ((int *(*)(void))frame->functions.errno_location)();
    int saved_errno = *thread_errno;
    mailbox->functions = frame->functions;
    uint64_t thread;
    int failure = ((int (*)(uint64_t *, void *, void *, void *))frame->functions.pthread_create)(
        &thread, NULL, load_probe, mailbox);
    if (failure) {
        mailbox->error_number = failure;
        __asm__ volatile("" ::: "memory");
        mailbox->state = BOOT_NO_THREAD;
    }
    *thread_errno = saved_errno;
    keep_interruption(frame);
}
