#include "proc/time_namespace.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <string.h>

int64_t time_namespace_offset_ns(const struct process *process) {
    static const char clock[] = "monotonic";
    AUTO_FREE char *text = process ? file_read(process->dir_fd, "timens_offsets", 4096, NULL)
                                   : file_read(AT_FDCWD, "/proc/self/timens_offsets", 4096, NULL);
    char *at = text ? strstr(text, clock) : NULL;
    if (!at)
        return 0;
    int64_t seconds = strtoll(at + strlen(clock), &at, 10);
    return seconds * SECOND_NS + strtoll(at, NULL, 10);
}
