/* A process's own counters, from files whose reading takes no lock on its memory map. */

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "observe/metrics/fields.h"
#include "observe/metrics/meters.h"

#include <fcntl.h>
#include <string.h>

/* The positions in /proc/PID/stat, where the bracket that closes the name is 0. */
enum { MINOR_FAULTS = 8, MAJOR_FAULTS = 10, KERNEL_TICKS = 13, THREADS = 18, RESIDENT_PAGES = 22 };

static void open_process(void *state, const struct process *process) {
    *(struct process *)state = (struct process){process->pid, fcntl(process->dir_fd, F_DUPFD_CLOEXEC, 0), -1};
}

static void read_io(const struct process *process, struct readings *readings) {
    static const struct {
        const char *key, *name;
    } rates[] = {
        {"rchar:", "process.read_bytes_per_s"},
        {"wchar:", "process.written_bytes_per_s"},
        {"read_bytes:", "process.disk_read_bytes_per_s"},
        {"write_bytes:", "process.disk_written_bytes_per_s"},
    };
    AUTO_FREE char *text = file_read(process->dir_fd, "io", 4096, NULL);
    uint64_t bytes;
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        if (field_by_key(text, rates[i].key, &bytes))
            readings_rate(readings, rates[i].name, "", bytes, 1);
}

static void read_process(void *state, const char *key, struct readings *readings) {
    (void)key;
    const struct process *process = state;
    /* The file counts in ticks of 10 ms. It is read second, and so proves that the pid was still this
     * process. */
    clockid_t clock;
    struct timespec used;
    bool has_clock = clock_getcpuclockid(process->pid, &clock) == 0 && clock_gettime(clock, &used) == 0;
    readings->now_ns = clock_now_ns();
    AUTO_FREE char *text = file_read(process->dir_fd, "stat", 4096, NULL);
    const char *fields = text ? strrchr(text, ')') : NULL;
    uint64_t number;
    if (!fields)
        return;
    if (has_clock)
        readings_rate(readings, "process.cpu_percent", "", used.tv_sec * SECOND_NS + used.tv_nsec,
                      NS_AS_PERCENT);
    if (field_at(fields, KERNEL_TICKS, &number))
        readings_rate(readings, "process.system_cpu_percent", "", number, 100 / (double)sysconf(_SC_CLK_TCK));
    if (field_at(fields, MINOR_FAULTS, &number))
        readings_count(readings, "process.minor_fault_count", "", number);
    if (field_at(fields, MAJOR_FAULTS, &number))
        readings_count(readings, "process.major_fault_count", "", number);
    /* It shows no memory once its first thread has exited. */
    if (field_at(fields, RESIDENT_PAGES, &number) && number)
        readings_level(readings, "process.rss_bytes", "", (double)number * getpagesize());
    if (field_at(fields, THREADS, &number))
        readings_level(readings, "process.threads", "", (double)number);
    read_io(process, readings);
}

static void close_process(void *state) {
    process_close(state);
}

const struct meter_kind process_meter = {
    .subject = "the process's folder in /proc",
    .interval_ns = 100 * MILLISECOND_NS,
    .state_size = sizeof(struct process),
    .open = open_process,
    .read = read_process,
    .close = close_process,
};
