#pragma once

#include "store/profile.h"

#include <stdio.h>

/* Prints nothing if it fails. docs/report.md lists the keys. */
int print_json(struct profile *profile, struct process_range range, FILE *out, struct error *err);
/* One item of `processes`. If it fails, it may have printed a part. */
int print_process_json(struct profile *profile, size_t process, FILE *out, struct error *err);
