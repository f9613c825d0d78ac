#pragma once

/* One line on standard error, whatever the text holds. Any thread may call it. */
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
