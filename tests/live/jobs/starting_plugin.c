/* A library whose constructor says whether that of stuck_plugin.c, which it links, has ended. */

#include <stdio.h>
#include <unistd.h>

extern int plugin_was_released;

__attribute__((constructor)) static void construct(void) {
    dprintf(STDOUT_FILENO, "constructed %s\n", plugin_was_released ? "in turn" : "too early");
}
