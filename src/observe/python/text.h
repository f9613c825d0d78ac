#pragma once

/* Turns the job's text into valid UTF-8. Allocates nothing. */

#include "observe/python/layout.h"

#define PYTHON_MAX_TEXT_LENGTH 1024 /* characters; the rest of a longer string is cut */
#define PYTHON_TEXT_SIZE (4 * PYTHON_MAX_TEXT_LENGTH + 1)

/* Reads a str object. NULs and surrogates become U+FFFD, except that bytes which Python escaped as surrogates
 * are restored where they form UTF-8, as in a path under the C locale. False if no string lies there. */
bool python_text_read(const struct python_reader *reader, const struct python_layout *layout,
                      uint64_t address, char text[PYTHON_TEXT_SIZE]);
/* Puts '?' in place of each byte that is not part of valid UTF-8. */
void python_text_repair(char *text);
