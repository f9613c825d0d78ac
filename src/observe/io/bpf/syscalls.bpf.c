/* One record for each system call of the targets, when it returns. */

#define RING_BYTES (16 << 20)

#include "observe/io/bpf/subjects.h"
#include "observe/io/bpf/traits.h"

#define MAX_ADDRESS_BYTES 128
/* From Linux 6.11 a probed function enters the kernel by these, which the job never calls itself. */
#define CALL_URETPROBE 335
#define CALL_UPROBE 336

struct call_scratch {
    struct call_record call;
    char argument[MAX_PATH_BYTES];
};

MAP(threads, HASH, __u32, struct traced_thread, MAX_TRACED_THREADS);
MAP(call_scratch, PERCPU_ARRAY, __u32, struct call_scratch, 1);

static __always_inline bool is_probe_thread(void) {
    union {
        char text[16];
        __u64 words[2];
    } name, probe = {"gputap-probe"};
    bpf_get_current_comm(&name, sizeof name);
    return name.words[0] == probe.words[0] && name.words[1] << 24 == probe.words[1] << 24;
}

/* A new thread is taken to be in a call that began before the recording. NULL if it is not to be recorded. */
static __always_inline struct traced_thread *current_thread(struct traced_process *target) {
    __u32 tid = current_tid();
    struct traced_thread *thread = bpf_map_lookup_elem(&threads, &tid);
    if (!thread || thread->call.head.ticket != target->ticket) {
        struct traced_thread first = {.call = {.head = {target->ticket, RECORD_CALL}, .tid = tid},
                                      .is_probe = is_probe_thread()};
        bpf_map_update_elem(&threads, &tid, &first, BPF_ANY);
        thread = bpf_map_lookup_elem(&threads, &tid);
    }
    return thread;
}

static __always_inline int descriptor_of(const struct pt_regs *regs, unsigned traits) {
    int fd = -1;
    if (traits & FD_FIRST)
        return regs->di;
    if (traits & FD_MAPPED)
        return regs->r10 & MAP_ANONYMOUS ? -1 : regs->r8;
    if (traits & FD_POLLED && regs->si == 1 && bpf_probe_read_user(&fd, sizeof fd, (void *)regs->di) < 0)
        return -1;
    return fd;
}

static __always_inline void begin_call(struct traced_thread *thread, enum hook hook,
                                       const struct pt_regs *regs) {
    struct task_struct *task = current_task();
    __u32 number = regs->orig_ax < CALL_OF_32_BITS ? regs->orig_ax : CALL_OF_32_BITS - 1;
    thread->call.number =
        BPF_CORE_READ(task, thread_info.status) & TS_COMPAT ? number | CALL_OF_32_BITS : number;
    find_subject(thread, hook, descriptor_of(regs, call_traits(thread->call.number)));
}

SEC("tp_btf/sys_enter") int enter_call(__u64 *arguments) {
    struct traced_process *target = current_target();
    struct traced_thread *thread = target ? current_thread(target) : NULL;
    if (!thread || thread->is_probe)
        return 0;
    /* The kernel skips a program that is already running on this CPU, so a return can be missed. */
    if (thread->call.start_ns && !thread->call.end_ns)
        count_drop(target);
    begin_call(thread, AT_ENTRY, (struct pt_regs *)arguments[0]);
    thread->call.start_ns = now_ns();
    thread->call.end_ns = 0;
    return 0;
}

/* Read at the return, when the kernel has paged it in. */
static __always_inline bool send_with_argument(const struct call_record *call, const struct pt_regs *regs,
                                               unsigned traits) {
    struct call_scratch *scratch = bpf_map_lookup_elem(&call_scratch, &(__u32){0});
    if (!scratch)
        return false;
    __u64 first = regs->di, second = regs->si, third = regs->dx, fifth = regs->r8, sixth = regs->r9;
    barrier_var(first);
    barrier_var(second);
    barrier_var(third);
    barrier_var(fifth);
    barrier_var(sixth);
    __u64 size;
    if (traits & (PATH_FIRST | PATH_SECOND)) {
        size = bpf_probe_read_user_str(scratch->argument, MAX_PATH_BYTES,
                                       (void *)(traits & PATH_FIRST ? first : second));
    } else {
        size = (__u32)(traits & ADDRESS_SECOND ? third : sixth);
        barrier_var(size);
        if (size > MAX_ADDRESS_BYTES ||
            bpf_probe_read_user(scratch->argument, size, (void *)(traits & ADDRESS_SECOND ? second : fifth)) <
                0)
            size = 0;
    }
    barrier_var(size);
    if (size > MAX_PATH_BYTES)
        size = 0;
    scratch->call = *call;
    scratch->call.argument_size = size;
    return send(scratch, sizeof *call + size);
}

static __always_inline bool send_call(struct traced_thread *thread, const struct pt_regs *regs) {
    struct call_record *call = &thread->call;
    unsigned traits = call_traits(call->number);
    if (traits & CHANGES_FD)
        forget_descriptor(call, call->fd);
    if (traits & RETURNS_FD && call->result >= 0) {
        forget_descriptor(call, call->result);
        find_subject(thread, AT_EXIT, call->result);
        traits = 0;
    }
    if (call->end_ns - call->start_ns < BRIEF_CALL_NS &&
        bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_BYTES / 4 * 3)
        return false;
    if (traits & (PATH_FIRST | PATH_SECOND | ADDRESS_SECOND | ADDRESS_FIFTH))
        return send_with_argument(call, regs, traits);
    return send(call, sizeof *call);
}

SEC("tp_btf/sys_exit") int exit_call(__u64 *arguments) {
    struct traced_process *target = current_target();
    if (!target)
        return 0;
    __s64 end_ns = now_ns(), result = arguments[1];
    struct traced_thread *thread = current_thread(target);
    if (!thread)
        count_drop(target);
    if (!thread || thread->is_probe)
        return 0;
    const struct pt_regs *regs = (struct pt_regs *)arguments[0];
    struct call_record *call = &thread->call;
    bool was_entered = call->start_ns && !call->end_ns;
    /* With no entry, it began before the recording, or seccomp refused it. */
    if (!was_entered) {
        call->start_ns = call->end_ns ? end_ns : 0;
        begin_call(thread, AT_EXIT, regs);
    }
    call->end_ns = end_ns;
    call->result = result;
    bool is_new_thread = call_traits(call->number) & FORKS && result == 0;
    bool is_probing = call->number == CALL_URETPROBE || call->number == CALL_UPROBE;
    if (!is_new_thread && !is_probing && !send_call(thread, regs))
        count_drop(target);
    return 0;
}

SEC("tp_btf/sched_process_exit") int forget_thread(void *arguments) {
    bpf_map_delete_elem(&threads, &(__u32){current_tid()});
    return 0;
}
