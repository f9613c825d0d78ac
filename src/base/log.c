#include "base/log.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <stdarg.h>

void log_line(const char *format, ...) {
    AUTO_FREE char *text = NULL;
    va_list args;
    va_start(args, format);
    if (vasprintf(&text, format, args) < 0)
        abort();
    va_end(args);
    AUTO_FREE char *line = text_printable(text);
    fprintf(stderr, "gputap: %s\n", line);
}
