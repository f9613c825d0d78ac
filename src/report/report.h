#pragma once

#include "base/error.h"
#include "report/choice.h"
#include "store/profile.h"

#include <stdbool.h>
#include <stdio.h>

struct report_options {
    bool json;
    struct process_choice choice;
    bool colour;
    int width; /* columns for text */
    /* If set, warnings are printed here and the text report leaves them out. JSON always holds them. */
    FILE *warnings;
};

int report_print_profile(struct profile *profile, const struct report_options *options, FILE *out,
                         struct error *err);
/* Opens the profile at `path`, or what a capture that was cut short left there, and prints its report. */
int report_print(const char *path, const struct report_options *options, FILE *out, struct error *err);
