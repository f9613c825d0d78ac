/* Preloaded into gputap, to hold it at a chosen moment. A test puts a text into the file that $SNAG names,
 * with
 * ".before" or ".after" appended. At the next rename to a path that holds the text, the process takes the
 * file away and stops. */

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void stop_if_asked(const char *when, const char *to) {
    char path[PATH_MAX], text[64] = "";
    snprintf(path, sizeof path, "%s.%s", getenv("SNAG"), when);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    if (read(fd, text, sizeof text - 1) > 0 && strstr(to, text) && unlink(path) == 0)
        raise(SIGSTOP);
    close(fd);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int renameat(int from_fd, const char *from, int to_fd, const char *to) {
    stop_if_asked("before", to);
    int result = (int)syscall(SYS_renameat2, from_fd, from, to_fd, to, 0);
    if (result == 0)
        stop_if_asked("after", to);
    return result;
}

int rename(const char *from, const char *to) {
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
