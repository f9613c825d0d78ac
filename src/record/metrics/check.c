/* What `doctor` says of the source `metrics`. */

#include "base/cleanup.h"
#include "record/metrics/metrics.h"

void metrics_check(const struct process *process, check_list *checks) {
    AUTO(readings_free) struct readings lacks = {0};
    AUTO(readings_free) struct readings rdma = {0};
    meter_read_once(&pressure_meter, "", process, &lacks);
    meter_read_once(&rdma_meter, "", process, &rdma);
    if (process) {
        AUTO_FREE char *key = metrics_cgroup_key(process);
        meter_read_once(&cgroup_meter, key, process, &lacks);
    }
    const char *trouble = *lacks.trouble ? lacks.trouble : rdma.trouble;
    check_add(checks, "metrics", true,
              must_format("of the process, its cgroup, TCP%s and any card that its driver shows%s%s",
                          rdma.series.count ? ", RDMA ports" : "", *trouble ? "; but " : "", trouble));
}
