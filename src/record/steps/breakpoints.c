#include "record/steps/breakpoints.h"

#include "base/cleanup.h"
#include "proc/descriptors.h"
#include "proc/threads.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#define PAGE_BYTES 4096
#define RING_BYTES ((size_t)4 * PAGE_BYTES)
#define THREADS_AT_A_TIME 16

/* Any other record tells of lost ones, and has a size that is a multiple of 8 too. */
struct sample {
    struct perf_event_header header;
    uint64_t time_ns;
};

struct watched_thread {
    pid_t tid;
    size_t count;
    int fds[MAX_SYMBOL_ADDRESSES];
    struct perf_event_mmap_page *page; /* of the first, which all write to */
};

static void close_thread(struct watched_thread *thread) {
    if (thread->page)
        munmap(thread->page, PAGE_BYTES + RING_BYTES);
    for (size_t i = 0; i < thread->count; i++)
        cleanup_close(&thread->fds[i]);
}

static bool add_breakpoint(struct watched_thread *thread, uint64_t address) {
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof attributes,
        .bp_type = HW_BREAKPOINT_X,
        .bp_addr = address,
        .bp_len = sizeof(long),
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_TIME,
        .exclude_kernel = true,
        .exclude_hv = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
    int fd = descriptor_keep(
        (int)syscall(SYS_perf_event_open, &attributes, thread->tid, -1, -1, PERF_FLAG_FD_CLOEXEC));
    if (fd < 0)
        return false;
    thread->fds[thread->count++] = fd;
    if (thread->page)
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, thread->fds[0]) == 0;
    void *page = mmap(NULL, PAGE_BYTES + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    thread->page = page == MAP_FAILED ? NULL : page;
    return thread->page;
}

static int watch_thread(struct breakpoints *breakpoints, pid_t tid, struct error *err) {
    struct watched_thread thread = {.tid = tid};
    bool is_watched = true;
    for (size_t i = 0; is_watched && i < breakpoints->symbol->count; i++)
        is_watched = add_breakpoint(&thread, breakpoints->symbol->addresses[i]);
    if (is_watched) {
        *LIST_APPEND(&breakpoints->threads) = thread;
        return 0;
    }
    int cause = errno;
    close_thread(&thread);
    if (cause == ESRCH)
        return 0;
    return error_set(err, "cannot set a hardware breakpoint on thread %d (%s); %s", tid, strerror(cause),
                     cause == ENOSPC
                         ? "stop the debugger or profiler that holds them"
                         : "run gputap as root or with CAP_PERFMON, where perf_event_open is allowed");
}

static bool is_watched(const struct breakpoints *breakpoints, pid_t tid) {
    LIST_EACH (thread, &breakpoints->threads)
        if (thread->tid == tid)
            return true;
    return false;
}

static bool has_unread(const struct watched_thread *thread) {
    /* Acquire: the kernel writes a record before it moves the head. */
    return __atomic_load_n(&thread->page->data_head, __ATOMIC_ACQUIRE) != thread->page->data_tail;
}

int breakpoints_follow_threads(struct breakpoints *breakpoints, struct error *err) {
    pid_list tids = {0};
    pids_in_folder(breakpoints->process->dir_fd, "task", &tids);
    size_t kept = 0;
    LIST_EACH (thread, &breakpoints->threads) {
        if (pid_list_has(&tids, thread->tid) || has_unread(thread))
            breakpoints->threads.items[kept++] = *thread;
        else
            close_thread(thread);
    }
    breakpoints->threads.count = kept;
    int status = 0, found = 0;
    LIST_EACH (tid, &tids)
        if (status == 0 && !is_watched(breakpoints, *tid) && found++ < THREADS_AT_A_TIME)
            status = watch_thread(breakpoints, *tid, err);
    free(tids.items);
    return status < 0 || found <= THREADS_AT_A_TIME ? status : found - THREADS_AT_A_TIME;
}

static const void *ring_word(const struct watched_thread *thread, size_t offset) {
    return (const char *)thread->page + PAGE_BYTES + (thread->page->data_tail + offset) % RING_BYTES;
}

void breakpoints_take(struct breakpoints *breakpoints, hit_list *hits) {
    LIST_EACH (thread, &breakpoints->threads) {
        while (has_unread(thread)) {
            const struct perf_event_header *header = ring_word(thread, 0);
            if (header->type == PERF_RECORD_SAMPLE)
                *LIST_APPEND(hits) = (struct hit){
                    *(const int64_t *)ring_word(thread, offsetof(struct sample, time_ns)), thread->tid};
            else
                breakpoints->lost_hits = true;
            /* Release: the record is read before the kernel may write over it. */
            __atomic_store_n(&thread->page->data_tail, thread->page->data_tail + header->size,
                             __ATOMIC_RELEASE);
        }
    }
}

void breakpoints_close(struct breakpoints *breakpoints) {
    LIST_EACH (thread, &breakpoints->threads)
        close_thread(thread);
    free(breakpoints->threads.items);
    *breakpoints = (struct breakpoints){0};
}
