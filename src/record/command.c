#include "record/command.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

int command_start(char *const *argv, const sigset_t *restored_signals, bool output_to_stderr, pid_t *pid_ret,
                  struct error *err) {
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, restored_signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&actions);
    if (output_to_stderr)
        posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    int failure = posix_spawnp(pid_ret, argv[0], &actions, &attributes, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (failure)
        return error_set(err, "cannot run '%s': %s; check the command after --", argv[0], strerror(failure));
    return 0;
}

bool command_has_ended(pid_t pid) {
    siginfo_t info = {0};
    return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 ||
           (info.si_pid && info.si_code != CLD_TRAPPED);
}

char *command_describe_fate(pid_t pid) {
    int status = 0;
    if (waitpid(pid, &status, WNOHANG) == 0)
        return must_format("the command is still running, as process %d; gputap never ends a job", pid);
    if (WIFSIGNALED(status))
        return must_format("the command was ended by a signal: %s", strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status) ? must_format("the command exited with status %d", WEXITSTATUS(status)) : NULL;
}
