#pragma once

/* Foretells which sources will work, and the fix for each that will not. It touches no process. */

#include "base/error.h"
#include "base/memory.h"

#include <stdbool.h>
#include <sys/types.h>

struct check {
    const char *subject;
    bool ok;
    char *detail;
};

typedef LIST(struct check) check_list;

/* It takes over `detail`. */
void check_add(check_list *checks, const char *subject, bool ok, char *detail);
void checkup_node(check_list *checks);
/* Fails if the process cannot be looked at. */
int checkup_process(pid_t pid, check_list *checks, struct error *err);
/* NULL if all are ok. */
const struct check *checkup_first_failure(const check_list *checks);
void checkup_free(check_list *checks);
