/* Preloaded, it puts a process's wall clock ahead by $WALL_CLOCK_AHEAD_S, which a time namespace cannot.
 * Under libfaketime the recorder's sleeps until a time of CLOCK_MONOTONIC are shifted too. */

#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    const char *ahead = clock == CLOCK_REALTIME ? getenv("WALL_CLOCK_AHEAD_S") : NULL;
    if (result == 0 && ahead)
        time->tv_sec += strtol(ahead, NULL, 10);
    return result;
}
