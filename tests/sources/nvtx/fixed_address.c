/* A program without relocations, whose threads annotate until its input ends. */

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *annotate(void *unused) {
    for (;;) {
        int results = nvtxRangePushA("outer") + nvtxRangePushA("inner");
        usleep(200);
        results += nvtxRangePop() + nvtxRangePop();
        if (results != 4 * NVTX_NO_PUSH_POP_TRACKING)
            _exit(1);
    }
}

int main(void) {
    pthread_t thread;
    for (int i = 0; i < 3; i++)
        pthread_create(&thread, NULL, annotate, NULL);
    dprintf(STDOUT_FILENO, "ready\n");
    while (getchar() != EOF)
        continue;
    return 0;
}
