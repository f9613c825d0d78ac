#pragma once

#include "record/capture.h"

struct record_request {
    struct capture_options capture;
    const char *pod, *container; /* or NULL */
    bool all_gpu, json;
};

/* A failure is wrong usage. */
int record_parse_options(int argc, char **argv, struct record_request *request, struct error *err);
