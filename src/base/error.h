#pragma once

/* An error names the thing, the cause and the fix. Lower layers fill it; the command prints it once. */
struct error {
    char message[768];
    int number; /* the errno behind it, or 0 */
};

/* Both return -1, so that a caller can write `return error_set(...)`. */
int error_set(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Appends ": " and the text of errno. */
int error_from_errno(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
