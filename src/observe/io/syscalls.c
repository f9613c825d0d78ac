#include "observe/io/syscalls.h"

#include "base/memory.h"
#include "observe/io/bpf/records.h"

#include <stdio.h>
#include <string.h>

#define MAX_ERRNO 4095
#define FIRST_RESTART_CODE 512

static const char *const names[] = {
#include "syscall_names.inc"
};

/* Of a call that a signal interrupted. The job sees EINTR, or the call is made again. */
static const char *const restart_codes[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND", NULL,
                                            "ERESTART_RESTARTBLOCK"};

static struct syscall_text name_or_number(const char *name, const char *prefix, unsigned number) {
    struct syscall_text result;
    if (name)
        snprintf(result.text, sizeof result.text, "%s", name);
    else
        snprintf(result.text, sizeof result.text, "%s_%u", prefix, number);
    return result;
}

struct syscall_text syscall_name(uint32_t number) {
    return name_or_number(number < COUNT_OF(names) ? names[number] : NULL,
                          number & CALL_OF_32_BITS ? "i386" : "syscall", number & ~CALL_OF_32_BITS);
}

struct syscall_text syscall_error_name(int64_t result) {
    if (result >= 0 || result < -MAX_ERRNO)
        return (struct syscall_text){""};
    unsigned number = -result, restart = number - FIRST_RESTART_CODE;
    return name_or_number(restart < COUNT_OF(restart_codes) ? restart_codes[restart]
                                                            : strerrorname_np((int)number),
                          "errno", number);
}
