/* Preloaded, it puts a process's wall clock ahead by $WALL_CLOCK_AHEAD_S, which a time namespace cannot.
 * Under libfaketime the recorder's sleeps until a time of CLOCK_MONOTONIC are shifted too.
 * $MONOTONIC_CLOCK_SLOWER_BY divides that clock. */

#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SECOND_NS 1000000000L

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    const char *ahead = clock == CLOCK_REALTIME ? getenv("WALL_CLOCK_AHEAD_S") : NULL;
    if (result == 0 && ahead)
        time->tv_sec += strtol(ahead, NULL, 10);
    const char *slower = clock == CLOCK_MONOTONIC ? getenv("MONOTONIC_CLOCK_SLOWER_BY") : NULL;
    if (result == 0 && slower) {
        long ns = (time->tv_sec * SECOND_NS + time->tv_nsec) / strtol(slower, NULL, 10);
        *time = (struct timespec){ns / SECOND_NS, ns % SECOND_NS};
    }
    return result;
}
