/* The sources `syscalls` and `net`, which watch the job from the kernel. */

#include "base/cleanup.h"
#include "base/clock.h"
#include "observe/io/tcp_diag.h"
#include "observe/io/tracer.h"
#include "record/io/rows.h"

#define POLL_NS (10 * MILLISECOND_NS)

struct io_state {
    struct syscall_rows *syscalls; /* either may be NULL */
    struct net_rows *net;
    int64_t next_ns;
};

void io_name_thread(struct target *target, struct intern_table *seen, pid_t tid) {
    bool is_new;
    intern_add(seen, &tid, sizeof tid, &is_new);
    struct process_status status;
    if (is_new && process_read_status(&target->process, tid, &status))
        target_name_thread(target, tid, status.name);
}

static void *open_io(struct target *target) {
    const bool *wanted = target->settings->sources.wanted;
    struct io_state opened = {0};
    opened.syscalls = wanted[SOURCE_ID_SYSCALLS] ? syscall_rows_open(target) : NULL;
    opened.net = wanted[SOURCE_ID_NET] ? net_rows_open(target) : NULL;
    if (!opened.syscalls && !opened.net)
        return NULL;
    struct io_state *state = must_calloc(1, sizeof *state);
    *state = opened;
    return state;
}

static int64_t poll_io(void *context, int64_t now_ns) {
    struct io_state *state = context;
    if (now_ns < state->next_ns)
        return state->next_ns;
    bool more_waits = state->syscalls && syscall_rows_poll(state->syscalls, now_ns);
    more_waits |= state->net && net_rows_poll(state->net);
    return state->next_ns = more_waits ? now_ns : now_ns + POLL_NS;
}

static bool try_stop_io(void *context, int64_t now_ns) {
    struct io_state *state = context;
    (void)now_ns;
    if (state->net)
        net_rows_stop(state->net);
    if (state->syscalls)
        syscall_rows_stop(state->syscalls);
    return true;
}

static void close_io(void *context) {
    struct io_state *state = context;
    if (state->syscalls)
        syscall_rows_close(state->syscalls);
    if (state->net)
        net_rows_close(state->net);
    free(state);
}

static void check_io(const struct process *process, check_list *checks) {
    struct error err, lack;
    bool has_bpf = tracer_check(&syscall_tracer, &err) == 0;
    check_add(checks, "syscalls", has_bpf,
              must_strdup(has_bpf ? "the kernel accepts the eBPF programs" : err.message));
    AUTO_CLOSE int diag_fd = process ? tcp_diag_open(process, &err) : -1;
    if (process && diag_fd < 0)
        check_add(checks, "net", false, must_strdup(err.message));
    else
        check_add(checks, "net", true,
                  tracer_check(&tcp_tracer, &lack) == 0
                      ? must_strdup("TCP connections; RDMA verbs calls too, from Linux 6.10")
                      : net_describe_lack(&lack));
}

const struct feed io_feed = {
    .open = open_io,
    .poll = poll_io,
    .try_stop = try_stop_io,
    .close = close_io,
    .check = check_io,
};
