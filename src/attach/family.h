#pragma once

/* Follows the descendants of some processes, such as a launcher's workers. */

#include "base/intern.h"
#include "proc/threads.h"

/* Zero is the empty family. */
struct family {
    pid_list members;              /* roots first; an orphan stays a member */
    struct intern_table strangers; /* pids whose ancestry was read already */
};

void family_add_root(struct family *family, pid_t pid);
/* Takes in new descendants and lets go of members that have ended. gputap itself is never one. */
void family_refresh(struct family *family);
void family_free(struct family *family);
