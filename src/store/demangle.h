#pragma once

#define DEMANGLE_MAX_INPUT_BYTES 16384
#define DEMANGLE_MAX_OUTPUT_BYTES 65536
#define DEMANGLE_MAX_SECONDS 1

/* The C++ name behind a mangled one, which the caller frees. NULL if it is none, or exceeds a limit. */
char *demangle(const char *mangled);
