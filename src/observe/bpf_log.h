#pragma once

#include <bpf/libbpf.h>
#include <pthread.h>
#include <stdlib.h>

static inline void bpf_log_choose(void) {
    if (!getenv("GPUTAP_BPF_LOG"))
        libbpf_set_print(NULL);
}

/* Before a program is loaded. libbpf then prints only if the user asked for its log. */
static inline void bpf_log_quiet(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bpf_log_choose);
}
