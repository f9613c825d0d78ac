#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int error_set(struct error *err, const char *format, ...) {
    /* Built aside, so that a caller can wrap err->message in a longer one. */
    struct error fresh = {0};
    va_list args;
    va_start(args, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, args);
    va_end(args);
    *err = fresh;
    return -1;
}

int error_from_errno(struct error *err, const char *format, ...) {
    int number = errno;
    char subject[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(subject, sizeof subject, format, args);
    va_end(args);
    error_set(err, "%s: %s", subject, strerror(number));
    err->number = number;
    return -1;
}
