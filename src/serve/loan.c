#include "serve/loan.h"

#include "store/profile_internal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

struct profile *loan_take(const struct profile *profile, struct error *err) {
    int dir_fd = fcntl(profile->dir_fd, F_DUPFD_CLOEXEC, 0);
    if (dir_fd < 0) {
        error_from_errno(err, "cannot open %s once more", profile->path);
        return NULL;
    }
    size_t count = profile->manifest.processes.count;
    struct profile *loan = must_calloc(1, sizeof *loan);
    *loan = (struct profile){.path = must_strdup(profile->path),
                             .dir_fd = dir_fd,
                             .state = profile->state,
                             .manifest = profile->manifest,
                             .places = must_calloc(count, sizeof *loan->places)};
    for (size_t process = 0; process < count; process++)
        for (size_t table = 0; table < TABLE_COUNT; table++)
            loan->places[process].tables[table].parts = profile->places[process].tables[table].parts;
    /* Reading may add to these. */
    memset(&loan->manifest.warnings, 0, sizeof loan->manifest.warnings);
    LIST_EACH (warning, &profile->manifest.warnings)
        *LIST_APPEND(&loan->manifest.warnings) = must_strdup(*warning);
    return loan;
}

void loan_return(struct profile *loan) {
    if (!loan)
        return;
    /* profile_close needs the number of processes, and frees what they hold. */
    struct manifest own = {.processes.count = loan->manifest.processes.count,
                           .warnings = loan->manifest.warnings};
    own.processes.items = must_calloc(own.processes.count, sizeof *own.processes.items);
    loan->manifest = own;
    profile_close(loan);
}
