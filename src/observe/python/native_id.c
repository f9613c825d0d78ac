#include "observe/python/native_id.h"

/* Where struct pthread keeps the tid: in glibc, then in newer and older musl. A value counts only if the
 * process has such a thread. */
static const uint32_t tid_offsets[] = {720, 48, 56};

#define MAX_TID (1 << 22)

static pid_t outer_tid(thread_map *map, const struct process *process, uint64_t inner_tid) {
    const struct thread_ids *ids =
        inner_tid && inner_tid <= MAX_TID ? thread_map_find(map, process, (pid_t)inner_tid) : NULL;
    return ids ? ids->tid : 0;
}

pid_t python_native_id(thread_map *map, const struct process *process, const struct python_layout *layout,
                       const struct python_thread_state *state) {
    /* After a fork, the state may still hold the parent's id. */
    pid_t tid = layout->has_native_id ? outer_tid(map, process, state->serial) : 0;
    if (tid)
        return tid;
    /* The x86-64 ABI has the structure start with its own address; glibc repeats it in the third word. */
    uint64_t words[3];
    if (!process_read(process, state->pthread, words, sizeof words) || words[0] != state->pthread)
        return 0;
    uint32_t inner_tid;
    for (size_t i = 0; !tid && i < COUNT_OF(tid_offsets); i++) {
        /* musl's third word is the previous thread, which for a lone thread is itself too. */
        bool may_fit = i > 0 || words[2] == state->pthread;
        if (may_fit && process_read(process, state->pthread + tid_offsets[i], &inner_tid, sizeof inner_tid))
            tid = outer_tid(map, process, inner_tid);
    }
    return tid;
}
