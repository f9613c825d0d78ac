/* One record for each RDMA verbs call of the targets. A call that another makes is part of that one. */

#define RING_BYTES (4 << 20)

#include "observe/io/bpf/common.h"

#define MAX_OPEN_CALLS 4096

struct open_call {
    struct verb_record record;
    __u64 stack_pointer;
};

MAP(open_calls, LRU_HASH, __u32, struct open_call, MAX_OPEN_CALLS);

SEC("uprobe") int enter_verb(struct pt_regs *regs) {
    struct traced_process *target = current_target();
    if (!target)
        return 0;
    __u32 tid = current_tid(), cookie = bpf_get_attach_cookie(regs);
    struct open_call *outer = bpf_map_lookup_elem(&open_calls, &tid);
    /* No post makes another call, and one stays open for good if its probes are removed while it runs. */
    if (outer && outer->record.head.ticket == target->ticket && outer->record.function >= POSTING_VERBS &&
        regs->sp <= outer->stack_pointer)
        return 0;
    struct open_call call = {
        {{target->ticket, RECORD_VERB}, now_ns(), 0, regs->dx, tid, cookie & ~VERB_HAS_NO_END}, regs->sp};
    if (cookie & VERB_HAS_NO_END ? !send(&call.record, sizeof call.record)
                                 : bpf_map_update_elem(&open_calls, &tid, &call, BPF_ANY) < 0)
        count_drop(target);
    return 0;
}

SEC("uretprobe") int leave_verb(struct pt_regs *regs) {
    struct traced_process *target = current_target();
    __u32 tid = current_tid();
    struct open_call *call = bpf_map_lookup_elem(&open_calls, &tid);
    if (!target || !call || regs->sp <= call->stack_pointer)
        return 0;
    call->record.end_ns = now_ns();
    if (!send(&call->record, sizeof call->record))
        count_drop(target);
    bpf_map_delete_elem(&open_calls, &tid);
    return 0;
}
