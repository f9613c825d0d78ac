#include "report/choice.h"

#include "base/cleanup.h"

#define MAX_CHOICES_LISTED 32

static int64_t id_of(const struct process_info *process, struct process_choice choice) {
    return choice.by == CHOOSE_PID ? process->pid : process->rank;
}

static int refuse(struct process_choice choice, const struct manifest *manifest, struct error *err) {
    const char *kind = choice.by == CHOOSE_PID ? "pid" : "rank";
    AUTO_FREE char *list = must_strdup("");
    size_t count = 0;
    LIST_EACH (process, &manifest->processes) {
        if (id_of(process, choice) == UNKNOWN_NUMBER || ++count > MAX_CHOICES_LISTED)
            continue;
        AUTO_FREE char *shorter = list;
        list = must_format("%s%s%jd", shorter, count > 1 ? ", " : "", (intmax_t)id_of(process, choice));
    }
    if (!count)
        return error_set(err, "no process in this profile has a known %s; leave --%s out to see them all",
                         kind, kind);
    return error_set(err, "this profile has no %s %jd; choose from %s%s", kind, (intmax_t)choice.id, list,
                     count > MAX_CHOICES_LISTED ? ", or the others that --json lists" : "");
}

int choice_resolve(struct process_choice choice, const struct manifest *manifest,
                   struct process_range *range_ret, struct error *err) {
    *range_ret = manifest_all_processes(manifest);
    if (choice.by == CHOOSE_ALL)
        return 0;
    const struct process_info *chosen = NULL;
    LIST_EACH (process, &manifest->processes)
        if (id_of(process, choice) == choice.id &&
            (!chosen || (process_has_gpu(process) && !process_has_gpu(chosen))))
            chosen = process;
    if (!chosen)
        return refuse(choice, manifest, err);
    *range_ret = (struct process_range){chosen - manifest->processes.items, 1};
    return 0;
}
