/* A library that keeps the loader's lock, in its constructor, until a byte arrives on standard input. */

#include <stdio.h>
#include <unistd.h>

int plugin_was_released;

__attribute__((constructor)) static void hold_loader_lock(void) {
    char byte;
    dprintf(STDOUT_FILENO, "stuck\n");
    if (read(STDIN_FILENO, &byte, 1) != 1)
        _exit(1);
    plugin_was_released = 1;
}
