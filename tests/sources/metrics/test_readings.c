#include "../../unit/capture/unit.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "fuzz_metrics.h"
#include "observe/metrics/dcgm_text.h"
#include "observe/metrics/fields.h"
#include "observe/metrics/mounts.h"
#include "observe/metrics/readings.h"

#include <string.h>

#define SNMP "Ip: InSegs\nIp: 1\nTcp: MaxConn InSegsX InSegs Last\nTcp: -1 5 77\nUdp: 3 4 5 6\n"
#define MOUNTS                                                                                   \
    "1 0 0:1 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"                             \
    "2 0 0:2 /docker/ab /sys/fs/cgroup/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n" \
    "3 0 0:3 / /my\\040cgroups rw - cgroup2 none rw\n"
#define EXPORT                                                                \
    "# HELP DCGM_FI_A{UUID=\"GPU-0\"} 1\n"                                    \
    "DCGM_FI_A{gpu=\"0\",pod=\"a\\\"},b\",UUID=\"GPU-1\",} 2.5e1 1700000\r\n" \
    "DCGM_FI_B{UUID=\"GPU-1\",GPU_I_ID=\"3\"} 1\n"                            \
    "DCGM_FI_C{UUID=\"GPU-1\"} NaN\n"                                         \
    "DCGM_FI_D{UUID=\"GPU-1\"} 2147483632\n"                                  \
    "DCGM_FI_E{UUID=\"GPU-1\"} 9.223372036854776e+18\n"                       \
    "DCGM_FI_F{UUID=\"GPU-1\"} 140737488355330\n"                             \
    "DCGM_FI_G{gpu=\"0\"} 1\n"                                                \
    "DCGM_FI_H{UUID=\"GPU-1\"} 12 monkeys\n"                                  \
    "DCGM_FI_I{UUID=\"GPU-1\"} 12monkeys\n"                                   \
    "DCGM_FI_J{UUID=\"GPU-1\"}\n7\n"                                          \
    "go_threads{UUID=\"GPU-1\"} 1\n"                                          \
    "DCGM_FI_K{UUID=\"GPU-1\"} 12"

TEST(a_counter_that_goes_back_gives_no_value_for_that_interval) {
    static const uint64_t counters[] = {1000, 1500, 20, 20, 120};
    AUTO(readings_free) struct readings readings = {0};
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        readings.now_ns = (int64_t)(i + 1) * SECOND_NS / 2;
        readings_rate(&readings, "rate", "", counters[i], 4);
    }
    static const int64_t expected[][2] = {{500, 4000}, {1500, 0}, {2000, 800}};
    assert_int_equal(readings.new.count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_int_equal(readings.new.items[i].time_ns, expected[i][0] * MILLISECOND_NS);
        assert_int_equal(readings.new.items[i].value, expected[i][1]);
    }
    assert_int_equal(readings.resets, 1);
}

TEST(a_count_stays_exact_where_a_double_could_not_hold_its_counter) {
    AUTO(readings_free) struct readings readings = {.now_ns = 1};
    readings_count(&readings, "count", "", UINT64_MAX - 3);
    readings.now_ns = 2;
    readings_count(&readings, "count", "", UINT64_MAX);
    assert_int_equal(readings.new.items[0].value, 3);
}

TEST(a_column_is_found_by_its_whole_name_and_within_its_line) {
    uint64_t number;
    assert_true(field_by_column(SNMP, "Tcp:", "InSegs", &number));
    assert_int_equal(number, 77);
    assert_false(field_by_column(SNMP, "Tcp:", "MaxConn", &number));
    assert_false(field_by_column(SNMP, "Tcp:", "Last", &number));
    assert_false(field_number("N/A (no PMA)", &number));
    assert_false(field_number("99999999999999999999", &number));
}

static void assert_folder(const char *cgroups, bool v2, const char *folder) {
    AUTO(cgroup_place_free) struct cgroup_place place = mounts_find_cgroup(MOUNTS, cgroups, v2);
    assert_string_equal(place.folder ? place.folder : "none", folder);
}

TEST(a_cgroup_is_found_below_the_mount_that_shows_it) {
    assert_folder("3:cpuset:/x\n2:cpu,cpuacct:/docker/ab/job\n", false, "/sys/fs/cgroup/cpu,cpuacct/job");
    assert_folder("2:cpu,cpuacct:/docker/ab\n", false, "/sys/fs/cgroup/cpu,cpuacct");
    assert_folder("2:cpu,cpuacct:/docker/abc\n", false, "none");
    assert_folder("2:cpu:/x\n0::/pod:a/b\n", true, "/my cgroups/pod:a/b");
    assert_folder("0::/\n", true, "/my cgroups");
    assert_folder("0::/../other\n", true, "none");
}

static void assert_pattern(const char *cgroups, const char *pattern) {
    static const char in_a_pod[] = "1 0 0:1 / /sys/fs/cgroup ro - cgroup2 none rw\n"
                                   "2 0 0:1 /../../.. /host ro - cgroup2 none rw\n";
    AUTO(cgroup_place_free) struct cgroup_place place = mounts_find_cgroup(in_a_pod, cgroups, true);
    assert_string_equal(place.folder ? place.folder : place.pattern ? place.pattern : "none", pattern);
}

TEST(a_cgroup_outside_our_namespace_is_sought_below_the_host_s_mount) {
    assert_pattern("0::/../../pod/job\n", "/host/*/pod/job");
    assert_pattern("0::/../..job\n", "/host/*/*/..job");
    assert_pattern("0::/../../../system/job\n", "/host/system/job");
    assert_pattern("0::/../..\n", "none");
    assert_pattern("0::/../j*\n", "none");
    assert_pattern("0::/../../../../job\n", "none");
}

static void list_value(const struct dcgm_value *value, void *out) {
    fprintf(out, "%s %s %g;", value->field, value->uuid, value->value);
}

TEST(only_whole_values_of_whole_cards_are_taken_from_an_exporter) {
    char seen[256] = "";
    FILE *out = fmemopen(seen, sizeof seen, "w");
    assert_int_equal(dcgm_text_parse(EXPORT, list_value, out), 2);
    fclose(out);
    assert_string_equal(seen, "DCGM_FI_A GPU-1 25;DCGM_FI_H GPU-1 12;");
}

TEST(seeded_damage_breaks_no_parser) {
    static const char whole[] = SNMP MOUNTS "2:cpu:/docker/ab/x\n0::/y\n" EXPORT;
    unsigned short seed[3] = {4, 5, 6};
    for (int round = 0; round < 10000; round++) {
        uint8_t text[sizeof whole];
        memcpy(text, whole, sizeof text);
        for (int i = 0; i < round % 20; i++)
            text[nrand48(seed) % sizeof text] = whole[nrand48(seed) % (sizeof text - 1)];
        assert_int_equal(LLVMFuzzerTestOneInput(text, nrand48(seed) % sizeof text), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_counter_that_goes_back_gives_no_value_for_that_interval),
        cmocka_unit_test(a_count_stays_exact_where_a_double_could_not_hold_its_counter),
        cmocka_unit_test(a_column_is_found_by_its_whole_name_and_within_its_line),
        cmocka_unit_test(a_cgroup_is_found_below_the_mount_that_shows_it),
        cmocka_unit_test(a_cgroup_outside_our_namespace_is_sought_below_the_host_s_mount),
        cmocka_unit_test(only_whole_values_of_whole_cards_are_taken_from_an_exporter),
        cmocka_unit_test(seeded_damage_breaks_no_parser),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
