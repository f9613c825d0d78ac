#include "cli/signals.h"

#include "base/memory.h"

volatile sig_atomic_t cli_interruptions;

/* The third ends gputap outright, which the job and the spool survive. */
static void count_interruption(int number) {
    if (++cli_interruptions < 3)
        return;
    signal(number, SIG_DFL);
    raise(number);
}

static void find_ignored_signals(sigset_t *ignored) {
    sigemptyset(ignored);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(ignored, number);
    }
}

/* Ctrl-Z is ignored: a recorder that is suspended while it holds a thread would keep the job waiting. */
void cli_take_signals(sigset_t *ignored_before) {
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP}, ignored[] = {SIGTSTP, SIGTTOU, SIGPIPE, SIGXFSZ};
    struct sigaction action = {.sa_handler = count_interruption, .sa_flags = SA_RESTART};
    find_ignored_signals(ignored_before);
    for (size_t i = 0; i < COUNT_OF(ending); i++)
        if (ending[i] != SIGHUP || !sigismember(ignored_before, SIGHUP)) /* nohup holds */
            sigaction(ending[i], &action, NULL);
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* ignoring it would discard a command's exit status */
}
