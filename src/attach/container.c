#include "attach/container.h"

#include "attach/survey.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/nearest.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>

#define HEX_DIGITS "0123456789abcdef"
#define STATIC_POD_UID_LENGTH 32
#define POD_LOGS "/var/log/pods"
#define WHO_LISTS_IDS "`crictl ps` or `docker ps` lists them"

void container_parse_cgroups(const char *text, struct container *container) {
    *container = (struct container){0};
    /* The last of each counts: a node can be a container itself. */
    for (const char *at = text; *at;) {
        size_t length = strspn(at, HEX_DIGITS);
        if (length == sizeof container->id - 1)
            memcpy(container->id, at, length);
        at += length ? length : 1;
    }
    for (const char *at = text; (at = strstr(at, "pod")); at++) {
        size_t length = strspn(at + 3, HEX_DIGITS "-_");
        if (length == sizeof container->pod_uid - 1 || length == STATIC_POD_UID_LENGTH)
            snprintf(container->pod_uid, sizeof container->pod_uid, "%.*s", (int)length, at + 3);
    }
    /* systemd writes the uid's dashes as underscores. */
    for (char *mark; (mark = strchr(container->pod_uid, '_'));)
        *mark = '-';
}

/* The kubelet keeps a folder NAMESPACE_NAME_UID for each pod, and neither name can hold an underscore. */
static void name_pod(struct container *container) {
    memcpy(container->pod, container->pod_uid, sizeof container->pod_uid);
    AUTO_CLOSEDIR DIR *logs = opendir(POD_LOGS);
    for (const struct dirent *entry; logs && (entry = readdir(logs));) {
        const char *name = entry->d_name, *first = strchr(name, '_'), *last = strrchr(name, '_');
        if (first != last && strcmp(last + 1, container->pod_uid) == 0)
            snprintf(container->pod, sizeof container->pod, "%.*s/%.*s", (int)(first - name), name,
                     (int)(last - first - 1), first + 1);
    }
}

void container_of_process(const struct process *process, struct container *container) {
    AUTO_FREE char *text = file_read(process->dir_fd, "cgroup", 1 << 20, NULL);
    container_parse_cgroups(text ? text : "", container);
    if (*container->pod_uid)
        name_pod(container);
}

struct search {
    const char *wanted;
    bool is_for_pod;
    char found[sizeof(struct container){0}.id]; /* the uid or the id that matched */
    char rival[sizeof(struct container){0}.id]; /* a second one */
    pid_list jobs, others;
    struct nearest pod_names;
    bool saw_unnamed_pod;
};

/* The uid or the id, or NULL. */
static const char *match(struct search *search, const struct container *container) {
    if (!search->is_for_pod)
        return *container->id && text_starts_with(container->id, search->wanted) ? container->id : NULL;
    if (!*container->pod_uid)
        return NULL;
    nearest_offer(&search->pod_names, container->pod);
    search->saw_unnamed_pod |= !strchr(container->pod, '/');
    return strcmp(container->pod, search->wanted) == 0 || strcmp(container->pod_uid, search->wanted) == 0
               ? container->pod_uid
               : NULL;
}

/* A pod's sandbox, and CRI-O's monitor of each container. */
static bool is_of_the_runtime(const struct process_status *status) {
    return strcmp(status->name, "pause") == 0 || strcmp(status->name, "conmon") == 0;
}

static void consider(struct search *search, pid_t pid) {
    AUTO(process_close) struct process process;
    struct container container;
    struct process_status status;
    struct survey survey;
    struct error ignored;
    if (process_open(&process, pid, &ignored) < 0)
        return;
    container_of_process(&process, &container);
    const char *key = match(search, &container);
    if (!key || !process_read_status(&process, 0, &status) || status.state == 'Z' ||
        is_of_the_runtime(&status))
        return;
    snprintf(*search->found && strcmp(search->found, key) != 0 ? search->rival : search->found,
             sizeof search->found, "%s", key);
    /* One that we may not look into counts among the others, and attaching to it says why. */
    process_open_memory(&process, &ignored);
    bool is_job =
        survey_process(&process, &survey, &ignored) == 0 && (survey.is_python || survey.has_gpu_driver);
    pid_list *list = is_job ? &search->jobs : &search->others;
    *LIST_APPEND(list) = pid;
}

static void search_node(struct search *search, pid_list *pids) {
    pid_list living = {0};
    pids_in_folder(AT_FDCWD, "/proc", &living);
    LIST_EACH (pid, &living)
        if (*pid != getpid())
            consider(search, *pid);
    const pid_list *chosen = search->jobs.count ? &search->jobs : &search->others;
    if (!*search->rival)
        LIST_EACH (pid, chosen)
            *LIST_APPEND(pids) = *pid;
    free(living.items);
    free(search->jobs.items);
    free(search->others.items);
}

int container_find_pod(const char *name_or_uid, pid_list *pids, struct error *err) {
    struct search search = {.wanted = name_or_uid, .is_for_pod = true, .pod_names.wanted = name_or_uid};
    search_node(&search, pids);
    if (*search.rival)
        return error_set(err, "two pods on this node are named %s; give the uid of one: %s or %s",
                         name_or_uid, search.found, search.rival);
    if (*search.found)
        return 0;
    if (search.saw_unnamed_pod && strchr(name_or_uid, '/') && !search.pod_names.count)
        return error_set(err,
                         "no process on this node is known to be of pod %s, as " POD_LOGS
                         " does not name every pod here; mount it, or give the pod's uid",
                         name_or_uid);
    return error_set(
        err, "no process on this node is of pod %s%s", name_or_uid,
        nearest_describe(&search.pod_names, "; `kubectl get pod -o wide` shows its state and node").text);
}

int container_find_by_id(const char *id_prefix, pid_list *pids, struct error *err) {
    /* A pod's status has it as RUNTIME://ID. */
    const char *runtime_end = strstr(id_prefix, "://");
    struct search search = {.wanted = runtime_end ? runtime_end + strlen("://") : id_prefix};
    if (!*search.wanted || search.wanted[strspn(search.wanted, HEX_DIGITS)])
        return error_set(err, "'%s' is no container id, which has hexadecimal digits only; " WHO_LISTS_IDS,
                         id_prefix);
    search_node(&search, pids);
    if (*search.rival)
        return error_set(err, "several containers' ids begin with %s, such as %s and %s; give more digits",
                         search.wanted, search.found, search.rival);
    if (!*search.found)
        return error_set(err,
                         "no process on this node is in a container whose id begins with %s; " WHO_LISTS_IDS,
                         search.wanted);
    return 0;
}
