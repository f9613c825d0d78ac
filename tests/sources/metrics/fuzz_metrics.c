#include "fuzz_metrics.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "observe/metrics/dcgm_text.h"
#include "observe/metrics/fields.h"
#include "observe/metrics/mounts.h"

#include <math.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

static void check_value(const struct dcgm_value *value, void *text) {
    REQUIRE(isfinite(value->value) && *value->uuid && strstr(text, value->field) &&
            strstr(text, value->uuid));
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    AUTO_FREE char *text = memcpy(must_calloc(size + 1, 1), input, size);
    dcgm_text_parse(text, check_value, text);
    uint64_t number;
    REQUIRE(!field_by_column(text, "Tcp:", "InSegs", &number) || strstr(text, "InSegs"));
    REQUIRE(!field_at(text, 3, &number) || strpbrk(text, "0123456789"));
    for (int v2 = 0; v2 < 2; v2++) {
        AUTO(cgroup_place_free) struct cgroup_place place = mounts_find_cgroup(text, text, v2);
        const char *below = place.folder ? place.folder + place.mount_size : "";
        /* The walk upwards cuts both at their last slash. */
        REQUIRE(!*below || (*below == '/' && !strstr(below, "/..") &&
                            strcmp(place.path + strlen(place.path) - strlen(below), below) == 0));
    }
    return 0;
}
