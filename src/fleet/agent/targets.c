#include "fleet/agent/targets.h"

#include "attach/family.h"
#include "record/candidates.h"

/* Process 1 takes in all the others, so it must be a job itself. */
static bool may_take(const struct candidate *candidate) {
    return candidate->pid != 1 || candidate->uses_gpu || candidate->survey.framework;
}

/* Returns how many of `offered` are worth profiling. */
static size_t take_candidates(const pid_list *offered, pid_list *pids) {
    AUTO(candidates_free) struct candidates found = {0};
    size_t count = 0;
    LIST_EACH (pid, offered)
        candidates_consider(&found, *pid);
    LIST_EACH (candidate, &found.list) {
        count += may_take(candidate);
        if (may_take(candidate) && !pid_list_has(pids, candidate->pid))
            *LIST_APPEND(pids) = candidate->pid;
    }
    return count;
}

/* A launcher that is not worth profiling, such as a shell or mpirun, stands for its descendants that are. */
static int take_named(pid_t pid, pid_list *pids, struct error *err) {
    AUTO(process_close) struct process process;
    struct process_status status;
    if (process_open(&process, pid, err) < 0 || process_open_memory(&process, err) < 0)
        return -1;
    if (process_is_gputap(&process))
        return error_set(err, "process %d is gputap; choose from the node's list of processes", pid);
    AUTO(family_free) struct family family = {0};
    family_add_root(&family, process_read_status(&process, 0, &status) ? status.group_pid : pid);
    if (take_candidates(&family.members, pids))
        return 0;
    if (family.members.items[0] == 1)
        return error_set(err,
                         "process 1 would take in the whole node; choose from the node's list of processes");
    family_refresh(&family);
    if (take_candidates(&family.members, pids))
        return 0;
    return error_set(err,
                     "neither process %d nor any below it runs Python or uses a GPU, and an agent records "
                     "no other; run `gputap record` on the node",
                     pid);
}

static int take_pod(const char *uid, pid_list *pids, struct error *err) {
    pid_list members = {0};
    int result = container_find_pod(uid, &members, err);
    if (result == 0 && !take_candidates(&members, pids))
        result = error_set(err,
                           "no process of pod %s runs Python or uses a GPU, and an agent records no other; "
                           "run `gputap record` on the node",
                           uid);
    free(members.items);
    return result;
}

int targets_resolve(const struct order_targets *targets, pid_list *pids, json_t *warnings,
                    struct error *err) {
    if (targets->all_gpu && candidates_find_gpu_users(pids, err) < 0)
        return -1;
    LIST_EACH (pid, &targets->pids)
        if (take_named(*pid, pids, err) < 0)
            return -1;
    LIST_EACH (pod, &targets->pods)
        if (take_pod(pod->text, pids, err) < 0)
            json_array_append_new(warnings, json_sprintf("a pod is left out: %s", err->message));
    return pids->count ? 0 : -1;
}
