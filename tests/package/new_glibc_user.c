/* Uses what glibc gained after 2.28, and says what it got. */

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int constructions;

__attribute__((constructor)) static void construct(void) {
    constructions++;
}

static struct timespec soon(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long ns = now.tv_nsec + 20000000;
    return (struct timespec){now.tv_sec + ns / 1000000000, ns % 1000000000};
}

static const char *ending(int failure, struct timespec deadline) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long late_ns = (now.tv_sec - deadline.tv_sec) * 1000000000 + now.tv_nsec - deadline.tv_nsec;
    return late_ns < -1000000 ? "early" : strerrorname_np(failure);
}

int main(void) {
    printf("constructed %d\n", constructions);
    printf("main thread %d\n", gettid() == getpid());
    printf("unnamed %d\n", !strerrorname_np(-1) && !strerrorname_np(4000));

    struct stat link, target;
    printf("link %d\n", lstat("/proc/self", &link) == 0 && S_ISLNK(link.st_mode) &&
                            stat("/proc/self", &target) == 0 && S_ISDIR(target.st_mode));

    char first[16] = {0}, second[16] = {0};
    arc4random_buf(first, sizeof first);
    arc4random_buf(second, sizeof second);
    printf("random %d\n", memcmp(first, second, sizeof first) != 0);

    static sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    struct timespec deadline = soon();
    printf("semaphore %s\n",
           ending(sem_clockwait(&semaphore, CLOCK_MONOTONIC, &deadline) ? errno : 0, deadline));

    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    deadline = soon();
    int failure = pthread_cond_clockwait(&condition, &lock, CLOCK_MONOTONIC, &deadline);
    printf("condition %s\n", ending(failure, deadline));
    return 0;
}
