#include "attach/borrow.h"

#include "attach/embedded.h"
#include "attach/safe_point.h"
#include "attach/seccomp.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "boot/write_rest.h"
#include "proc/threads.h"

#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define SEARCH_LIMIT_NS (5 * SECOND_NS)
#define STOP_LIMIT_NS (200 * MILLISECOND_NS)
/* The most that a timeout is prolonged by starting over. */
#define FRESH_WAIT_NS (10 * MILLISECOND_NS)
#define SYSCALL_INSTRUCTION_SIZE 2
#define INTERRUPT_STOP (SIGTRAP | PTRACE_EVENT_STOP << 8)

/* How long better threads are looked for before one of this fitness is touched. */
static const int64_t reluctance_ns[THREAD_UNFIT] = {
    [THREAD_RUNNING] = 5 * MILLISECOND_NS,
    [THREAD_FRAGILE_WAIT] = 100 * MILLISECOND_NS,
    [THREAD_TIMEOUT_WAIT] = 100 * MILLISECOND_NS,
};

enum outcome { TRY_ANOTHER, DIVERTED, FAILED };

struct sleeper {
    pid_t tid;
    int64_t sleep_count, seen_ns;
};

struct attempt {
    const struct process *process;
    const struct landing *landing;
    pid_t tid;
    enum outcome outcome;
    int64_t longest_pause_ns;
    LIST(struct sleeper) sleepers; /* in waits with a timeout */
    struct error *err;
};

/* Returns the stop's code, or 0. WNOWAIT leaves it with the kernel, which then still delivers a signal that
 * we intercepted if we die. */
static int await_stop(pid_t tid) {
    for (int64_t start = clock_now_ns(), waited = 0; waited < STOP_LIMIT_NS;
         waited = clock_now_ns() - start) {
        siginfo_t info = {0};
        if (waitid(P_PID, tid, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
            return 0;
        if (info.si_pid)
            return info.si_code == CLD_TRAPPED ? info.si_status : 0;
        if (waited > 100 * MICROSECOND_NS)
            clock_sleep_ns(20 * MICROSECOND_NS);
    }
    return 0;
}

/* Does in the frame what the kernel would have done on resuming: back up to repeat an interrupted call.
 * restart_syscall keeps the remaining time of a timed wait, since the detour never sleeps. */
static void plan_restart(const struct user_regs_struct *regs, struct boot_frame *frame) {
    long result = (long)regs->orig_rax >= 0 ? (long)regs->rax : 0;
    if (result == RESTART_SYS)
        frame->interruption = BOOT_INTERRUPTS_WITHOUT_SA_RESTART;
    else if (result == RESTART_NO_HANDLER || result == RESTART_BLOCK)
        frame->interruption = BOOT_ANY_HANDLER_INTERRUPTS;
    else if (result != RESTART_NO_INTERRUPT)
        return;
    frame->rax = result == RESTART_BLOCK ? SYS_restart_syscall : regs->orig_rax;
    frame->rip -= SYSCALL_INSTRUCTION_SIZE;
}

static bool divert(const struct attempt *attempt, struct user_regs_struct r, uint64_t caught_signals) {
    struct boot_frame frame = {
        .blocked_signals = BOOT_BLOCKED_SIGNALS,
        .mailbox = attempt->landing->mailbox_address,
        .caught_signals = caught_signals,
        .functions = attempt->landing->functions,
        // clang-format off
        .r15 = r.r15, .r14 = r.r14, .r13 = r.r13, .r12 = r.r12, .r11 = r.r11, .r10 = r.r10, .r9 = r.r9,
        .r8 = r.r8, .rdi = r.rdi, .rsi = r.rsi, .rbp = r.rbp, .rbx = r.rbx, .rdx = r.rdx, .rcx = r.rcx,
        .rax = r.rax, .flags = r.eflags, .rip = r.rip,
        // clang-format on
    };
    plan_restart(&r, &frame);
    r.rsp -= BOOT_RED_ZONE + sizeof frame;
    r.rip = attempt->landing->code_address;
    r.orig_rax = -1;
    /* The write goes to the address space that was surveyed, so it fails if the job has run exec since. */
    if (ptrace(PTRACE_GETSIGMASK, attempt->tid, sizeof frame.signal_mask, &frame.signal_mask) < 0 ||
        !process_write(attempt->process, r.rsp, &frame, sizeof frame) ||
        ptrace(PTRACE_SETREGS, attempt->tid, 0, &r) < 0)
        return false;
    /* The boot code blocks signals too; this catches those that arrived while the thread was held. */
    ptrace(PTRACE_SETSIGMASK, attempt->tid, sizeof frame.blocked_signals, &frame.blocked_signals);
    return true;
}

/* As with the detour, one register write commits this. Returns the registers that the thread then has. */
static struct user_regs_struct resume_write(const struct attempt *attempt, struct user_regs_struct stopped) {
    struct user_regs_struct r = stopped;
    uint64_t routine = attempt->landing->code_address + embedded_boot_code().size - WRITE_REST_CODE_SIZE;
    bool was_resumed_before = r.rip == routine + SYSCALL_INSTRUCTION_SIZE;
    if (!was_resumed_before) {
        struct write_rest_frame frame = {r.rsi, r.rdx, r.rip};
        r.rsp -= BOOT_RED_ZONE + sizeof frame;
        if (!process_write(attempt->process, r.rsp, &frame, sizeof frame))
            return stopped;
    }
    r.rsi += r.rax;
    r.rdx -= r.rax;
    r.rax = r.orig_rax;
    r.orig_rax = -1;
    r.rip = routine;
    return ptrace(PTRACE_SETREGS, attempt->tid, 0, &r) == 0 ? r : stopped;
}

static int check_shadow_stack(const struct process_status *status, struct error *err) {
    if (!status->has_shadow_stack)
        return 0;
    return error_set(
        err,
        "process %d has a shadow stack, which would kill it for the detour that loads the probe; "
        "start it with GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK",
        status->group_pid);
}

static enum outcome use_stopped_thread(const struct attempt *attempt, int stop) {
    bool is_group_stop = stop != INTERRUPT_STOP && stop >> 8 == PTRACE_EVENT_STOP;
    struct user_regs_struct regs;
    if (is_group_stop || ptrace(PTRACE_GETREGS, attempt->tid, 0, &regs) < 0)
        return TRY_ANOTHER;
    if (safe_point_broke_wait(&regs)) {
        /* The kernel turns this back into EINTR if a handler does run. */
        regs.rax = RESTART_NO_HANDLER;
        ptrace(PTRACE_SETREGS, attempt->tid, 0, &regs);
    }
    struct process_status status;
    if (stop != INTERRUPT_STOP || !process_read_status(attempt->process, attempt->tid, &status))
        return TRY_ANOTHER;
    if (check_shadow_stack(&status, attempt->err) < 0)
        return FAILED;
    bool is_safe = safe_point_reached(attempt->process, attempt->landing, &regs);
    if (safe_point_cut_write_short(&regs))
        regs = resume_write(attempt, regs);
    if (!is_safe)
        return TRY_ANOTHER;
    if (seccomp_check_thread(attempt->process, attempt->tid, &status, attempt->err) < 0)
        return FAILED;
    return divert(attempt, regs, status.caught_signals) ? DIVERTED : TRY_ANOTHER;
}

/* Runs as a thread of its own: one that never stops cannot be detached, but its tracer's exit frees it. */
static void *try_thread(void *argument) {
    struct attempt *attempt = argument;
    attempt->outcome = TRY_ANOTHER;
    if (ptrace(PTRACE_SEIZE, attempt->tid, 0, 0) < 0) {
        if (errno == EPERM)
            attempt->err->number = EPERM;
        return NULL;
    }
    attempt->err->number = 0;
    ptrace(PTRACE_INTERRUPT, attempt->tid, 0, 0);
    int stop = await_stop(attempt->tid);
    if (!stop)
        return NULL;
    int64_t stopped_ns = clock_now_ns();
    attempt->outcome = use_stopped_thread(attempt, stop);
    int64_t pause_ns = clock_now_ns() - stopped_ns;
    long intercepted_signal = stop >> 8 ? 0 : stop;
    ptrace(PTRACE_DETACH, attempt->tid, 0, intercepted_signal);
    if (pause_ns > attempt->longest_pause_ns)
        attempt->longest_pause_ns = pause_ns;
    return NULL;
}

/* Whether the thread has gone to sleep anew since a look just now. */
static bool wait_is_fresh(struct attempt *attempt) {
    struct process_status status;
    if (!process_read_status(attempt->process, attempt->tid, &status))
        return false;
    struct sleeper now = {attempt->tid, status.sleep_count, clock_now_ns()};
    LIST_EACH (earlier, &attempt->sleepers) {
        if (earlier->tid != now.tid)
            continue;
        bool is_fresh =
            earlier->sleep_count != now.sleep_count && now.seen_ns - earlier->seen_ns < FRESH_WAIT_NS;
        *earlier = now;
        return is_fresh;
    }
    *LIST_APPEND(&attempt->sleepers) = now;
    return false;
}

static void forget_sleepers(struct attempt *attempt) {
    free(attempt->sleepers.items);
}

/* Newest thread first: the main one is the likeliest to be busy, and to be sent signals. */
static enum outcome try_threads(struct attempt *attempt, enum thread_fitness fitness) {
    pid_list tids = {0};
    pids_in_folder(attempt->process->dir_fd, "task", &tids);
    attempt->outcome = TRY_ANOTHER;
    for (size_t i = tids.count; i-- > 0 && attempt->outcome == TRY_ANOTHER;) {
        pthread_t tracer;
        attempt->tid = tids.items[i];
        if (safe_point_rate_thread(attempt->process, attempt->landing, attempt->tid) == fitness &&
            (fitness != THREAD_TIMEOUT_WAIT || wait_is_fresh(attempt)) &&
            pthread_create(&tracer, NULL, try_thread, attempt) == 0)
            pthread_join(tracer, NULL);
    }
    free(tids.items);
    return attempt->outcome;
}

static int check_running(const struct process *process, struct process_status *status, struct error *err) {
    if (!process_read_status(process, 0, status) || process_program_ended(process))
        return error_set(err, "process %d ended before the probe was loaded", process->pid);
    if (status->state == 'T')
        return error_set(err,
                         "process %d is stopped, and gputap leaves it so; resume it with `fg` or "
                         "`kill -CONT %d`, then record again",
                         process->pid, process->pid);
    return 0;
}

int borrow_check_process(const struct process *process, struct error *err) {
    struct process_status status;
    /* Another gputap traces only for an instant; a debugger stays. */
    for (int look = 0; look < 30; look++) {
        if (check_running(process, &status, err) < 0)
            return -1;
        if (!status.tracer_pid)
            return check_shadow_stack(&status, err);
        clock_sleep_ns(10 * MILLISECOND_NS);
    }
    return error_set(err, "cannot load the probe into %d: process %d is tracing it; stop that debugger",
                     process->pid, status.tracer_pid);
}

int borrow_thread(const struct process *process, const struct landing *landing, int64_t *pause_ns_ret,
                  struct error *err) {
    if (borrow_check_process(process, err) < 0)
        return -1;
    struct embedded_file code = embedded_boot_code();
    if (!process_write(process, landing->code_address, code.bytes, code.size))
        return error_from_errno(err,
                                "cannot write the boot code into process %d (the kernel option "
                                "proc_mem.force_override must be `always`)",
                                process->pid);
    AUTO(forget_sleepers) struct attempt attempt = {.process = process, .landing = landing, .err = err};
    unsigned random_state = process->pid;
    err->number = 0;
    for (int64_t start = clock_now_ns(), waited = 0; waited < SEARCH_LIMIT_NS;
         waited = clock_now_ns() - start) {
        for (int fitness = 0; fitness < THREAD_UNFIT && waited >= reluctance_ns[fitness]; fitness++) {
            enum outcome outcome = try_threads(&attempt, fitness);
            *pause_ns_ret = attempt.longest_pause_ns;
            if (outcome != TRY_ANOTHER)
                return outcome == DIVERTED ? 0 : -1;
        }
        struct process_status status;
        if (check_running(process, &status, err) < 0)
            return -1;
        /* EPERM also answers for a thread that is exiting, or that another gputap holds for an instant. */
        if (err->number == EPERM && waited > 2 * STOP_LIMIT_NS)
            return process_explain_denial(process, err);
        /* Uneven, or the stops could keep meeting a short loop at the same unsafe point. */
        clock_sleep_ns(rand_r(&random_state) % (200 * MICROSECOND_NS));
    }
    return error_set(err,
                     "no thread of process %d reached a point where it can safely load the probe in %d s: "
                     "each stayed inside libc, the loader, or a wait that a stop would prolong, or is "
                     "frozen; try again while it is at work",
                     process->pid, (int)(SEARCH_LIMIT_NS / SECOND_NS));
}
