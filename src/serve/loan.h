#pragma once

/* A handle on a whole profile for another thread. It shares the manifest, which for a thousand ranks takes
 * half a second and 50 MiB to load. */

#include "store/profile.h"

/* The profile must not change, and must outlive the loan. */
struct profile *loan_take(const struct profile *profile, struct error *err);
/* In place of profile_close. It takes NULL too. */
void loan_return(struct profile *loan);
