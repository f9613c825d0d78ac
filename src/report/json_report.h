#pragma once

#include "store/profile.h"

#include <stdio.h>

/* Prints nothing if it fails. docs/report.md lists the keys. */
int print_json(struct profile *profile, struct process_range range, FILE *out, struct error *err);
