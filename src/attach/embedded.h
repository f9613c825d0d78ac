#pragma once

#include <stddef.h>

struct embedded_file {
    const unsigned char *bytes;
    size_t size;
};

/* The two parts of gputap that run in the job. */
struct embedded_file embedded_boot_code(void);
struct embedded_file embedded_probe(void);
