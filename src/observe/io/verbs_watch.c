#include "observe/io/verbs_watch.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "observe/io/tracer.h"
#include "observe/io/uprobes.h"

#include <semaphore.h>
#include <string.h>

#define LOOK_INTERVAL_NS (50 * MILLISECOND_NS)
/* A probed call takes a few microseconds more, so this is a few percent of one thread. */
#define MAX_CALLS_PER_SECOND 10000

/* The probes in one library. */
struct probe_set {
    const char *what;
    bool was_tried;
    int entry_link, return_link;
    _Atomic int64_t calls; /* since the last look */
};

struct verbs_watch {
    const struct process *process;
    pthread_t thread;
    bool has_thread;
    sem_t wake;
    atomic_bool stop;
    struct subscription *_Atomic subscription;
    struct probe_set exported, posting;
    int64_t library_kib;
    bool omits_returns;
    char *note;
};

static void add_note(struct verbs_watch *watch, char *text) {
    char *joined = must_format("%s%s%s", watch->note ? watch->note : "", watch->note ? "; " : "", text);
    free(watch->note);
    free(text);
    watch->note = joined;
}

static void remove_probes(struct probe_set *set) {
    cleanup_close(&set->entry_link);
    cleanup_close(&set->return_link);
    set->entry_link = set->return_link = -1;
}

static void set_probes(struct verbs_watch *watch, struct probe_set *set, const struct maps *maps,
                       const uint64_t addresses[VERB_COUNT]) {
    struct uprobe_list entries = {0}, returns = {0};
    const struct mapping *code = NULL;
    for (size_t i = 0; i < VERB_COUNT; i++) {
        const struct mapping *mapping = maps_find_address(maps, addresses[i]);
        if (!mapping || !mapping->executable || (code && mapping != code))
            continue;
        code = mapping;
        bool has_end = verbs[i].kind != VERB_WAITS && !watch->omits_returns;
        entries.cookies[entries.count] = has_end ? i : i | VERB_HAS_NO_END;
        entries.offsets[entries.count++] = returns.offsets[returns.count] =
            addresses[i] - code->start + code->offset;
        returns.count += has_end;
    }
    if (!code)
        return;
    /* Returns first, so that each call whose entry is seen has its end seen. */
    const struct process *process = watch->process;
    if (returns.count)
        set->return_link =
            uprobes_attach(tracer_program_fd(&verbs_tracer, "leave_verb"), process, code, &returns, true);
    if (!returns.count || set->return_link >= 0)
        set->entry_link =
            uprobes_attach(tracer_program_fd(&verbs_tracer, "enter_verb"), process, code, &entries, false);
    if (set->entry_link >= 0)
        return;
    add_note(watch, must_format("%s are missing: probing %s failed (%s); it needs root or CAP_SYS_ADMIN",
                                set->what, code->file_name, strerror(errno)));
    remove_probes(set);
}

static bool subscribe(struct verbs_watch *watch) {
    struct error err;
    struct subscription *subscription = tracer_subscribe(&verbs_tracer, watch->process->pid, &err);
    if (!subscription || !uprobes_are_supported(tracer_program_fd(&verbs_tracer, "enter_verb")) ||
        subscription_start(subscription, &err) < 0) {
        subscription_end(subscription);
        add_note(watch,
                 must_strdup("RDMA verbs calls are missing: tracing them needs Linux 6.10 or later; those "
                             "that reach the kernel are among the system calls, on /dev/infiniband"));
        return false;
    }
    watch->subscription = subscription;
    watch->omits_returns = uprobes_returns_are_unsafe(watch->process);
    if (watch->omits_returns)
        add_note(watch,
                 must_strdup("RDMA verbs calls have no durations: timing them could kill a job that has a "
                             "shadow stack, or a seccomp filter before Linux 6.14"));
    return true;
}

/* Far cheaper to read than the memory map. */
static bool libraries_have_changed(struct verbs_watch *watch) {
    AUTO_FREE char *status = file_read(watch->process->dir_fd, "status", 1 << 20, NULL);
    const char *line = status ? strstr(status, "\nVmLib:") : NULL;
    int64_t before = watch->library_kib;
    watch->library_kib = line ? strtoll(line + strlen("\nVmLib:"), NULL, 10) : 0;
    return watch->library_kib != before;
}

static void look_for_library(struct verbs_watch *watch) {
    AUTO(maps_free) struct maps maps = {0};
    uint64_t addresses[VERB_COUNT] = {0};
    struct error ignored;
    if (watch->exported.was_tried || !libraries_have_changed(watch) ||
        maps_read(watch->process, &maps, &ignored) < 0)
        return;
    watch->exported.was_tried = verbs_find_exported(watch->process, &maps, addresses);
    if (watch->exported.was_tried && subscribe(watch))
        set_probes(watch, &watch->exported, &maps, addresses);
    else if (!watch->exported.was_tried && maps_find_file(&maps, "libibverbs*.so*"))
        watch->library_kib = 0; /* the loader is still at work on it */
}

static void look_for_device(struct verbs_watch *watch) {
    AUTO(maps_free) struct maps maps = {0};
    uint64_t addresses[VERB_COUNT] = {0};
    struct error ignored;
    if (maps_read(watch->process, &maps, &ignored) < 0 || !verbs_device_is_open(&maps))
        return;
    watch->posting.was_tried = true;
    if (verbs_find_posting(watch->process, &maps, &watch->stop, addresses))
        set_probes(watch, &watch->posting, &maps, addresses);
    else
        add_note(watch, must_format("%s are missing: the open device was not found in the job's heap%s",
                                    watch->posting.what, watch->stop ? " before the capture ended" : ""));
}

/* Returns whether there were calls. */
static bool limit_rate(struct verbs_watch *watch, struct probe_set *set, int64_t elapsed_ns) {
    int64_t calls = atomic_exchange(&set->calls, 0);
    if (set->entry_link >= 0 && calls * SECOND_NS > MAX_CALLS_PER_SECOND * elapsed_ns) {
        remove_probes(set);
        add_note(watch,
                 must_format("%s were traced only until they passed %d a second, so as not to slow the job",
                             set->what, MAX_CALLS_PER_SECOND));
    }
    return calls > 0;
}

static void watch_until_stopped(struct verbs_watch *watch) {
    for (bool may_have_device = true; !watch->stop;) {
        if (may_have_device && watch->exported.entry_link >= 0 && !watch->posting.was_tried)
            look_for_device(watch);
        int64_t began_ns = clock_now_ns();
        struct timespec until = clock_to_timespec(began_ns + LOOK_INTERVAL_NS);
        while (sem_clockwait(&watch->wake, CLOCK_MONOTONIC, &until) < 0 && errno == EINTR)
            continue;
        if (watch->stop)
            break;
        int64_t elapsed_ns = clock_now_ns() - began_ns;
        limit_rate(watch, &watch->posting, elapsed_ns);
        may_have_device = limit_rate(watch, &watch->exported, elapsed_ns) || !watch->exported.was_tried;
        look_for_library(watch);
    }
}

static void *run_watch(void *argument) {
    struct verbs_watch *watch = argument;
    watch_until_stopped(watch);
    if (watch->subscription)
        subscription_stop(watch->subscription);
    remove_probes(&watch->posting);
    remove_probes(&watch->exported);
    return NULL;
}

struct verbs_watch *verbs_watch_start(const struct process *process) {
    struct verbs_watch *watch = must_calloc(1, sizeof *watch);
    *watch = (struct verbs_watch){
        .process = process,
        .exported = {.what = "RDMA verbs calls", .entry_link = -1, .return_link = -1},
        .posting = {.what = "RDMA sends and receives", .entry_link = -1, .return_link = -1},
    };
    sem_init(&watch->wake, 0, 0);
    look_for_library(watch);
    watch->has_thread = pthread_create(&watch->thread, NULL, run_watch, watch) == 0;
    if (!watch->has_thread) {
        add_note(watch, must_strdup("RDMA verbs calls are missing: gputap could not start a thread"));
        watch->stop = true;
        run_watch(watch);
    }
    return watch;
}

void verbs_watch_fetch(struct verbs_watch *watch) {
    if (watch->subscription)
        subscription_fetch(watch->subscription);
}

const struct verb_record *verbs_watch_next(struct verbs_watch *watch) {
    const struct verb_record *record =
        watch->subscription ? (const void *)subscription_next(watch->subscription) : NULL;
    if (record)
        (verbs[record->function].kind == VERB_POSTS ? &watch->posting : &watch->exported)->calls++;
    return record;
}

void verbs_watch_stop(struct verbs_watch *watch) {
    watch->stop = true;
    sem_post(&watch->wake);
}

const char *verbs_watch_finish(struct verbs_watch *watch) {
    verbs_watch_stop(watch);
    if (watch->has_thread)
        pthread_join(watch->thread, NULL);
    return watch->note;
}

int64_t verbs_watch_free(struct verbs_watch *watch) {
    int64_t dropped = watch->subscription ? subscription_dropped(watch->subscription) : 0;
    subscription_end(watch->subscription);
    free(watch->note);
    free(watch);
    return dropped;
}
