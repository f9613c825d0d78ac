#include "serve/log.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <stdarg.h>

void log_line(const char *format, ...) {
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    AUTO_FREE char *line = text_printable(text);
    fprintf(stderr, "gputap: %s\n", line);
}
