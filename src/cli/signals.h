#pragma once

/* The signals of a command that is attached to a job. */

#include <signal.h>

/* Counts SIGINT, SIGTERM and SIGHUP. */
extern volatile sig_atomic_t cli_interruptions;

void cli_take_signals(sigset_t *ignored_before);
