/* The kernel's pressure stall information: the share of time in which tasks waited for a resource. */

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "observe/metrics/fields.h"
#include "observe/metrics/meters.h"

#include <fcntl.h>
#include <string.h>

void pressure_read(const char *folder, const char *suffix, const char *scope, struct readings *readings) {
    static const char *const resources[] = {"cpu", "memory", "io"}, *const extents[] = {"some", "full"};
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        AUTO_FREE char *path = must_format("%s/%s%s", folder, resources[i], suffix);
        AUTO_FREE char *name = must_format("%s.%s_pressure_percent", scope, resources[i]);
        AUTO_FREE char *text = file_read(AT_FDCWD, path, 4096, NULL);
        /* For the CPU of a whole node, "full" is not defined. */
        for (size_t extent = 0; extent < (i ? COUNT_OF(extents) : 1); extent++) {
            const char *line = field_line(text, extents[extent]),
                       *total = line ? strstr(line, "total=") : NULL;
            uint64_t stalled_us;
            if (field_by_key(total, "total=", &stalled_us))
                readings_rate(readings, name, extents[extent], stalled_us, 1000 * NS_AS_PERCENT);
        }
    }
}

static void read_node(void *state, const char *key, struct readings *readings) {
    (void)state, (void)key;
    pressure_read("/proc/pressure", "", "node", readings);
    if (!readings->series.count)
        readings_trouble(readings, "pressure is not known, as the kernel does not track it; boot with psi=1");
}

const struct meter_kind pressure_meter = {
    .subject = "/proc/pressure",
    .interval_ns = 200 * MILLISECOND_NS,
    .read = read_node,
};
