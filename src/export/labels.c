#include "export/labels.h"

#include "base/cleanup.h"
#include "base/text.h"

/* Above any pid of Linux. */
#define FIRST_MADE_UP_PID 10000000

char *label_rank(const struct export_job *job, size_t process) {
    int64_t rank = export_process(job, process)->rank;
    return rank == UNKNOWN_NUMBER ? must_format("process %zu", process)
                                  : must_format("rank %jd", (intmax_t)rank);
}

char *label_process(const struct export_job *job, size_t process) {
    const struct process_info *info = export_process(job, process);
    AUTO_FREE char *rank = label_rank(job, process);
    AUTO_FREE char *label = must_format("%s%s%s%s%s", rank, info->host ? " on " : "", info->host ?: "",
                                        info->command ? ": " : "", info->command ?: "");
    return text_fit(label, 200, TEXT_CUT_END);
}

char *label_device(const struct process_info *process, uint32_t device) {
    LIST_EACH (card, &process->devices)
        if (card->id == device && card->name && *card->name) {
            AUTO_FREE char *name = text_printable(card->name);
            return must_format("GPU %u (%s)", device, name);
        }
    return must_format("GPU %u", device);
}

char *label_frame(const struct code_line *frame) {
    if (!frame->file || !*frame->file)
        return must_strdup(frame->function);
    if (frame->line > 0)
        return must_format("%s (%s:%d)", frame->function, frame->file, frame->line);
    return must_format("%s (%s)", frame->function, frame->file);
}

int32_t viewer_pid(struct viewer_pids *pids, int64_t wanted) {
    for (;; wanted = FIRST_MADE_UP_PID + pids->made_up++) {
        bool is_new = false;
        if (wanted >= 0 && wanted <= INT32_MAX)
            intern_add(&pids->taken, &wanted, sizeof wanted, &is_new);
        if (is_new)
            return (int32_t)wanted;
    }
}
