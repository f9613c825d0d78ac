#include "record/candidates.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "proc/threads.h"

#include <fcntl.h>
#include <pthread.h>
#include <pwd.h>

#define NVML_LIMIT_NS (5 * SECOND_NS)

static const char *const driver_names[MAKER_COUNT] = {
    [MAKER_NVIDIA] = "CUDA", [MAKER_PPU] = "HGGC", [MAKER_AMD] = "HIP"};

static bool maps_gpu_device(pid_t pid) {
    AUTO(process_close) struct process process;
    struct survey survey;
    struct error ignored;
    return process_open(&process, pid, &ignored) == 0 && survey_process(&process, &survey, &ignored) == 0 &&
           survey.maps_gpu_device;
}

struct card_reading {
    struct cards cards;
    struct error err;
    int result;
};

static void *read_cards(void *argument) {
    struct card_reading *reading = argument;
    reading->result = cards_read(&reading->cards, maps_gpu_device, &reading->err);
    return NULL;
}

/* On a thread of its own, because NVML can hang on a sick card, which is just when gputap is wanted. */
int candidates_read_cards(struct cards *cards, struct error *err) {
    static struct card_reading *_Atomic stuck_reading;
    *cards = (struct cards){0};
    if (!stuck_reading) {
        struct card_reading *reading = must_calloc(1, sizeof *reading);
        struct timespec deadline = clock_to_timespec(clock_read_ns(CLOCK_REALTIME) + NVML_LIMIT_NS);
        pthread_t thread;
        if (pthread_create(&thread, NULL, read_cards, reading) == 0 &&
            pthread_timedjoin_np(thread, NULL, &deadline) == 0) {
            int result = reading->result;
            *cards = reading->cards;
            *err = reading->err;
            free(reading);
            return result;
        }
        stuck_reading = reading; /* the thread keeps it */
    }
    return error_set(err, "NVML did not answer in %d s; check the cards with nvidia-smi and dmesg",
                     (int)(NVML_LIMIT_NS / SECOND_NS));
}

static bool is_on_a_card(const struct cards *cards, pid_t pid) {
    LIST_EACH (card, &cards->list)
        if (card_find_user(card, pid))
            return true;
    return false;
}

void candidates_consider(struct candidates *candidates, pid_t pid) {
    AUTO(process_close) struct process process;
    struct process_status status;
    struct survey survey;
    struct error ignored;
    if (process_open(&process, pid, &ignored) < 0 || !process_read_status(&process, 0, &status) ||
        process_is_gputap(&process))
        return;
    if (!process_has_command(&process))
        return;
    /* The map alone needs less privilege than the memory, and tells nearly as much. */
    process_open_memory(&process, &ignored);
    if (survey_process(&process, &survey, &ignored) < 0) {
        candidates->hidden_count++;
        return;
    }
    if (!survey.is_python && !survey.has_gpu_driver)
        return;
    AUTO(secrets_free) struct secrets secrets = {0};
    struct candidate *candidate = LIST_APPEND(&candidates->list);
    *candidate = (struct candidate){
        .pid = pid,
        .parent_pid = status.parent_pid,
        .uid = status.uid,
        .rank = survey_rank(&process),
        .command = process_command(&process, &secrets),
        .uses_gpu =
            survey.maps_gpu_device || (survey.has_gpu_driver && is_on_a_card(&candidates->cards, pid)),
        .framework = survey.framework   ? survey.framework
                     : survey.is_python ? "Python"
                                        : driver_names[survey.maker],
        .survey = survey,
    };
    container_of_process(&process, &candidate->container);
}

static int compare_candidates(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    return a->uses_gpu != b->uses_gpu ? b->uses_gpu - a->uses_gpu : a->pid - b->pid;
}

void candidates_find(struct candidates *candidates) {
    *candidates = (struct candidates){0};
    struct error ignored;
    candidates_read_cards(&candidates->cards, &ignored);
    pid_list pids = {0};
    pids_in_folder(AT_FDCWD, "/proc", &pids);
    LIST_EACH (pid, &pids)
        candidates_consider(candidates, *pid);
    free(pids.items);
    if (candidates->list.count)
        qsort(candidates->list.items, candidates->list.count, sizeof(struct candidate), compare_candidates);
}

int candidates_find_gpu_users(pid_list *pids, struct error *err) {
    AUTO(candidates_free) struct candidates candidates;
    candidates_find(&candidates);
    size_t before = pids->count;
    LIST_EACH (candidate, &candidates.list)
        if (candidate->uses_gpu)
            *LIST_APPEND(pids) = candidate->pid;
    if (pids->count > before)
        return 0;
    return error_set(err, "no process that gputap can see uses a GPU; %s",
                     candidates.hidden_count ? "run it with sudo to see other users' processes"
                                             : "`gputap ps` lists the others, to record with -p");
}

char *candidate_user(const struct candidate *candidate) {
    const struct passwd *account = getpwuid(candidate->uid);
    return account ? must_strdup(account->pw_name) : must_format("%u", candidate->uid);
}

int64_t candidate_gpu_bytes(const struct candidate *candidate, const struct cards *cards) {
    int64_t bytes = -1;
    LIST_EACH (card, &cards->list) {
        const struct card_user *user = card_find_user(card, candidate->pid);
        if (user && user->memory_bytes >= 0)
            bytes = (bytes < 0 ? 0 : bytes) + user->memory_bytes;
    }
    return bytes;
}

void candidates_free(struct candidates *candidates) {
    LIST_EACH (candidate, &candidates->list)
        free(candidate->command);
    free(candidates->list.items);
    cards_free(&candidates->cards);
}
