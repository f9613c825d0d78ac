#include "attach/seccomp.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <linux/audit.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define THREAD_CLONE_FLAGS                                                                             \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SYSVSEM | CLONE_SIGHAND | CLONE_THREAD | CLONE_SETTLS | \
     CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)
#define CALL(name, ...)      \
    {                        \
#name, SYS_##name, { \
            __VA_ARGS__      \
        }                    \
    }

/* What the boot code, pthread_create, dlopen and the probe ask of the kernel. */
static const struct {
    const char *name;
    int number;
    uint64_t args[3];
} probe_calls[] = {
    CALL(rt_sigprocmask, 2),
    CALL(rt_sigpending, 0),
    CALL(rt_sigaction, 1),
    CALL(mmap, 0, 4096, PROT_READ | PROT_WRITE),
    CALL(mmap, 0, 4096, PROT_READ | PROT_EXEC),
    CALL(mprotect, 0, 4096, PROT_READ | PROT_WRITE),
    CALL(munmap, 0),
    CALL(madvise, 0, 4096, MADV_DONTNEED),
    CALL(clone, THREAD_CLONE_FLAGS),
    CALL(clone3, 0),
    CALL(set_robust_list, 0),
    CALL(memfd_create, 0),
    CALL(nanosleep, 0),
    CALL(clock_nanosleep, 0),
    CALL(futex, 0),
    CALL(openat, 0),
    CALL(read, 0),
    CALL(newfstatat, 0),
    CALL(close, 0),
    CALL(prctl, PR_SET_NAME),
    CALL(getpid, 0),
    CALL(gettid, 0),
    CALL(exit, 0),
};

static uint32_t calculate(unsigned operation, uint32_t a, uint32_t b) {
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_DIV:
        return b ? a / b : 0;
    case BPF_AND:
        return a & b;
    case BPF_OR:
        return a | b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << (b & 31);
    case BPF_RSH:
        return a >> (b & 31);
    default:
        return -a;
    }
}

static uint32_t jump_distance(const struct sock_filter *step, uint32_t a, uint32_t b) {
    unsigned test = BPF_OP(step->code);
    if (test == BPF_JA)
        return step->k;
    bool holds = test == BPF_JEQ ? a == b : test == BPF_JGT ? a > b : test == BPF_JGE ? a >= b : (a & b) != 0;
    return holds ? step->jt : step->jf;
}

static uint32_t load(const struct sock_filter *step, const struct seccomp_data *call,
                     const uint32_t *memory) {
    uint32_t word = step->k;
    if (BPF_MODE(step->code) == BPF_ABS && step->k <= sizeof *call - sizeof word)
        memcpy(&word, (const char *)call + step->k, sizeof word);
    else if (BPF_MODE(step->code) == BPF_MEM)
        word = memory[step->k % BPF_MEMWORDS];
    else if (BPF_MODE(step->code) == BPF_LEN)
        word = sizeof *call;
    return word;
}

uint32_t seccomp_run_filter(const struct sock_filter *program, size_t length,
                            const struct seccomp_data *call) {
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
    for (size_t at = 0; at < length; at++) {
        const struct sock_filter *step = &program[at];
        uint32_t operand = BPF_SRC(step->code) == BPF_X ? x : step->k;
        switch (BPF_CLASS(step->code)) {
        case BPF_LD:
            a = load(step, call, memory);
            break;
        case BPF_LDX:
            x = load(step, call, memory);
            break;
        case BPF_ST:
        case BPF_STX:
            memory[step->k % BPF_MEMWORDS] = BPF_CLASS(step->code) == BPF_ST ? a : x;
            break;
        case BPF_ALU:
            a = calculate(BPF_OP(step->code), a, operand);
            break;
        case BPF_JMP:
            at += jump_distance(step, a, operand);
            break;
        case BPF_RET:
            return BPF_RVAL(step->code) == BPF_A ? a : step->k;
        default:
            if (BPF_MISCOP(step->code) == BPF_TAX)
                x = a;
            else
                a = x;
        }
    }
    return SECCOMP_RET_KILL_PROCESS;
}

static const char *find_fatal_call(const struct sock_filter *program, size_t length) {
    for (size_t i = 0; i < COUNT_OF(probe_calls); i++) {
        struct seccomp_data call = {.nr = probe_calls[i].number, .arch = AUDIT_ARCH_X86_64};
        memcpy(call.args, probe_calls[i].args, sizeof probe_calls[i].args);
        uint32_t action = seccomp_run_filter(program, length, &call) & SECCOMP_RET_ACTION_FULL;
        /* A refusal is reported like any failure, unless it would leave the thread's signals blocked. */
        bool survivable = action == SECCOMP_RET_ERRNO && call.nr != SYS_rt_sigprocmask;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG && !survivable)
            return probe_calls[i].name;
    }
    return NULL;
}

static bool has_filters_too(pid_t pid, const struct process *job, const struct process_status *job_status) {
    AUTO(process_close) struct process process;
    struct process_status status;
    struct stat mounts, job_mounts;
    struct error ignored;
    return process_open(&process, pid, &ignored) == 0 && process_read_status(&process, 0, &status) &&
           status.seccomp_mode == job_status->seccomp_mode &&
           status.seccomp_filters >= job_status->seccomp_filters &&
           (pid != getpid() ||
            (fstatat(process.dir_fd, "ns/mnt", &mounts, 0) == 0 &&
             fstatat(job->dir_fd, "ns/mnt", &job_mounts, 0) == 0 && mounts.st_ino == job_mounts.st_ino));
}

/* Inside the job's container no filter can be read. But there the runtime gives one filter to all: to the
 * container's first process, to the job, and to gputap, which makes the same calls as the probe. A command
 * that gputap started has gputap's own. */
static bool shares_our_filters(const struct process *job, const struct process_status *status) {
    return has_filters_too(getpid(), job, status) &&
           (status->parent_pid == getpid() || has_filters_too(1, job, status));
}

int seccomp_check_thread(const struct process *process, pid_t tid, const struct process_status *status,
                         struct error *err) {
    if (status->seccomp_mode == SECCOMP_MODE_DISABLED)
        return 0;
    if (status->seccomp_mode == SECCOMP_MODE_STRICT)
        return error_set(err,
                         "process %d is in strict seccomp mode, where loading the probe would kill it; "
                         "run it without that sandbox",
                         status->group_pid);
    struct sock_filter program[BPF_MAXINSNS];
    for (long index = 0;; index++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, program);
        if (length < 0 && (errno == ENOENT || shares_our_filters(process, status)))
            return 0;
        if (length < 0)
            return error_set(err,
                             "process %d has a seccomp filter that might kill it for loading the probe, and "
                             "gputap cannot read the filter; run gputap as root on the host",
                             status->group_pid);
        const char *fatal = find_fatal_call(program, length);
        if (fatal)
            return error_set(err,
                             "the seccomp filter of process %d forbids %s, which loading the probe needs; "
                             "allow that call in the job's seccomp profile",
                             status->group_pid, fatal);
    }
}
