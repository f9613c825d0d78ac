#include "observe/cpu/perf_event.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "proc/descriptors.h"

#include <asm/perf_regs.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>

#define PAGE_BYTES 4096
/* For the rings of all processes together. */
#define RING_BUDGET_BYTES (128 << 20)

/* A sample has the registers in perf's order. These are DWARF's numbers for them. */
static const uint8_t register_numbers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
#define SAMPLED_REGISTERS (((2 << PERF_REG_X86_IP) - 1) | 0xff << PERF_REG_X86_R8)

static atomic_size_t ring_bytes;

static int open_event(struct perf_event_attr attributes, pid_t tid) {
    attributes.size = sizeof attributes;
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.sample_type |= PERF_SAMPLE_TIME;
    attributes.exclude_hv = attributes.use_clockid = true;
    attributes.clockid = CLOCK_MONOTONIC;
    /* Nobody sleeps on the ring, and each wake-up would interrupt the job. */
    attributes.watermark = true;
    attributes.wakeup_watermark = INT32_MAX;
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static int open_ring(struct perf_ring *ring, struct perf_event_attr attributes, pid_t tid, size_t size) {
    AUTO_CLOSE int fd = descriptor_keep(open_event(attributes, tid));
    if (fd < 0)
        return -1;
    bool is_too_much = atomic_fetch_add(&ring_bytes, size) + size > RING_BUDGET_BYTES;
    void *page =
        is_too_much ? MAP_FAILED : mmap(NULL, PAGE_BYTES + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED) {
        errno = is_too_much || errno == EPERM ? ENOMEM : errno;
        ring_bytes -= size;
        return -1;
    }
    *ring = (struct perf_ring){take_fd(&fd), page, size};
    return 0;
}

static const struct perf_event_attr switch_event = {
    .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1, .context_switch = 1, .mmap = 1, .sample_id_all = 1};

int perf_open_switches(struct perf_ring *ring, pid_t tid, size_t size) {
    return open_ring(ring, switch_event, tid, size);
}

int perf_open_samples(struct perf_ring *ring, pid_t tid, size_t size, int64_t period_ns, bool with_kernel) {
    return open_ring(ring,
                     (struct perf_event_attr){
                         .config = PERF_COUNT_SW_TASK_CLOCK,
                         .sample_period = period_ns,
                         .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                         .sample_regs_user = SAMPLED_REGISTERS,
                         .sample_stack_user = PERF_STACK_BYTES,
                         .exclude_kernel = !with_kernel,
                     },
                     tid, size);
}

void perf_close(struct perf_ring *ring) {
    if (!ring->page)
        return;
    munmap(ring->page, PAGE_BYTES + ring->size);
    close(ring->fd);
    ring_bytes -= ring->size;
    *ring = (struct perf_ring){0};
}

size_t perf_unread(const struct perf_ring *ring) {
    /* Acquire: the kernel writes a record before it moves the head. */
    return ring->page ? __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) - ring->page->data_tail : 0;
}

static void copy_out(const struct perf_ring *ring, size_t offset, void *buffer, size_t size) {
    const uint8_t *data = (const uint8_t *)ring->page + PAGE_BYTES;
    size_t start = (ring->page->data_tail + offset) & (ring->size - 1), first = MIN(size, ring->size - start);
    memcpy(buffer, data + start, first);
    memcpy((uint8_t *)buffer + first, data, size - first);
}

static uint64_t word_in(const struct perf_ring *ring, size_t index) {
    uint64_t word;
    copy_out(ring, index * sizeof word, &word, sizeof word);
    return word;
}

/* Its words: header, time, ABI, the registers, the room for the stack, the stack, and how much of it is. */
static void take_sample(const struct perf_ring *ring, struct perf_record *record) {
    size_t index = 3;
    record->registers.known = 0;
    if (word_in(ring, 2) != PERF_SAMPLE_REGS_ABI_64)
        return;
    for (size_t i = 0; i < sizeof register_numbers; i++)
        register_set(&record->registers, register_numbers[i], word_in(ring, index++));
    uint64_t room = word_in(ring, index++), size = room ? word_in(ring, index + room / 8) : 0;
    record->stack = (struct stack_copy){.start = record->registers.values[REGISTER_SP],
                                        .bytes = record->bytes,
                                        .size = MIN(size, PERF_STACK_BYTES)};
    copy_out(ring, index * 8, record->bytes, record->stack.size);
}

size_t perf_take(struct perf_ring *ring, struct perf_record *record) {
    if (!perf_unread(ring))
        return 0;
    struct perf_event_header header;
    copy_out(ring, 0, &header, sizeof header);
    record->kind = PERF_OTHER;
    record->time_ns = (int64_t)word_in(ring, 1);
    if (header.type == PERF_RECORD_SAMPLE) {
        record->kind = PERF_SAMPLED;
        record->in_kernel = (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
        take_sample(ring, record);
    } else if (header.type == PERF_RECORD_SWITCH) {
        record->kind = !(header.misc & PERF_RECORD_MISC_SWITCH_OUT)        ? PERF_RESUMED
                       : header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? PERF_PREEMPTED
                                                                           : PERF_BLOCKED;
    } else if (header.type == PERF_RECORD_MMAP) {
        record->kind = PERF_MAPPED;
        record->address = word_in(ring, 2);
        record->size = word_in(ring, 3);
    } else if (header.type == PERF_RECORD_LOST) {
        record->kind = PERF_LOST;
        record->size = word_in(ring, 2);
    }
    /* Release: the record is copied before the kernel may write over it. */
    __atomic_store_n(&ring->page->data_tail, ring->page->data_tail + header.size, __ATOMIC_RELEASE);
    return header.size;
}

static bool may_open(pid_t tid, bool with_kernel) {
    AUTO_CLOSE int fd = open_event((struct perf_event_attr){.config = PERF_COUNT_SW_DUMMY,
                                                            .disabled = 1,
                                                            .exclude_kernel = !with_kernel},
                                   tid);
    return fd >= 0;
}

enum perf_access perf_check_access(pid_t tid, struct error *err) {
    if (may_open(tid, true))
        return PERF_WITH_KERNEL;
    bool user_only = may_open(tid, false);
    int cause = errno;
    AUTO_FREE char *setting = file_read(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", 64, NULL);
    long level = setting ? strtol(setting, NULL, 10) : 0;
    static const char fix[] = "run gputap as root or with CAP_PERFMON, or set it to 1";
    if (user_only)
        error_set(err, "time in the kernel is not sampled, because kernel.perf_event_paranoid is %ld; %s",
                  level, fix);
    else if (cause == EACCES && level > 2)
        error_set(err, "running threads are not sampled, because kernel.perf_event_paranoid is %ld; %s",
                  level, fix);
    else
        error_set(err,
                  "running threads are not sampled, because perf_event_open fails (%s); in a container, add "
                  "CAP_PERFMON and allow that call in its seccomp profile",
                  strerror(cause));
    return user_only ? PERF_USER_ONLY : PERF_NO_ACCESS;
}
