#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *block) {
    if (block)
        return block;
    fputs("gputap: out of memory\n", stderr);
    _Exit(1);
}

void *must_calloc(size_t count, size_t size) {
    return checked(calloc(count ? count : 1, size));
}

void *must_resize(void *block, size_t count, size_t size) {
    return checked(reallocarray(block, count ? count : 1, size));
}

char *must_strdup(const char *text) {
    return checked(strdup(text));
}

char *must_format(const char *format, ...) {
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return checked(length < 0 ? NULL : text);
}

void *list_grow(void *items, size_t count, size_t *capacity, size_t item_size) {
    if (count == *capacity) {
        *capacity = count ? 2 * count : 8;
        items = must_resize(items, *capacity, item_size);
    }
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}
