/* Activities that keep a processor busy, most of them under locks that loading the probe needs too. */

#include "hammer.h"
#include "registers.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define BLOCK_COUNT 64

static void allocate(void) {
    static __thread unsigned seed;
    unsigned char *blocks[BLOCK_COUNT];
    size_t sizes[BLOCK_COUNT];
    /* Most are too large for the thread's cache, so they take the arena's lock. */
    for (int i = 0; i < BLOCK_COUNT; i++) {
        sizes[i] = 1 + rand_r(&seed) % 8000;
        blocks[i] = malloc(sizes[i]);
        CHECK(blocks[i]);
        blocks[i][0] = blocks[i][sizes[i] - 1] = i;
    }
    for (int i = 0; i < BLOCK_COUNT; i++) {
        int at = i * 7 % BLOCK_COUNT;
        CHECK(blocks[at][0] == at && blocks[at][sizes[at] - 1] == at);
        free(blocks[at]);
    }
}

static void load_libraries(void) {
    void *library = dlopen("libresolv.so.2", RTLD_NOW);
    CHECK(library);
    unsigned (*read_big_endian)(const unsigned char *) = dlsym(library, "ns_get16");
    CHECK(read_big_endian && read_big_endian((const unsigned char[]){1, 2}) == 0x102);
    CHECK(dlclose(library) == 0);
    CHECK(!dlopen("/no/such/library.so", RTLD_NOW));
    work_briefly();
    const char *pending_error = dlerror();
    CHECK(pending_error && strstr(pending_error, "/no/such/library.so"));
    CHECK(!dlerror());
}

static void keep_registers(void) {
    static __thread unsigned seed;
    struct registers given;
    for (size_t i = 0; i < sizeof given; i++)
        ((unsigned char *)&given)[i] = rand_r(&seed);
    given.flags = (given.flags & REGISTERS_FREE_FLAGS) | REGISTERS_FIXED_FLAGS;
    given.mxcsr = (given.mxcsr & 0xe03f) | 0x1f80; /* any rounding and sticky bits; exceptions stay masked */
    struct registers found = given;
    int vector_bytes = __builtin_cpu_supports("avx512bw") ? 64 : __builtin_cpu_supports("avx") ? 32 : 16;
    volatile int *thread_errno = &errno;
    *thread_errno = EDOM;
    registers_hold(&found, vector_bytes);
    CHECK(*thread_errno == EDOM);
    CHECK(memcmp(found.general, given.general, sizeof given.general) == 0);
    CHECK(memcmp(found.red_zone, given.red_zone, sizeof given.red_zone) == 0);
    CHECK(memcmp(found.vectors, given.vectors, sizeof given.vectors) == 0);
    CHECK(memcmp(found.masks, given.masks, sizeof given.masks) == 0);
    CHECK(found.flags == given.flags);
    CHECK(found.mxcsr == given.mxcsr);
    CHECK(found.x87 == given.x87);
}

static void *return_argument(void *argument) {
    return argument;
}

static void start_threads(void) {
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, return_argument, &result) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == &result);
    work_briefly();
}

static void fork_children(void) {
    pid_t child = fork();
    if (child == 0) {
        allocate();
        exit(7); /* not _exit: it must get past the exit handlers that it inherits */
    }
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 7);
    work_briefly();
}

/* glibc waits here until every other thread has handled a signal. */
static void set_user(void) {
    CHECK(setuid(getuid()) == 0);
    work_briefly();
}

const struct activity computing_activities[] = {
    {"malloc", NULL, allocate},
    {"dlopen", NULL, load_libraries},
    {"registers", NULL, keep_registers},
    {"threads", NULL, start_threads},
    {"fork", NULL, fork_children},
    {"setuid", NULL, set_user},
    {0},
};
