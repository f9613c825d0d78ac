#include "analyze/gpu_time.h"
#include "capture.h"

#include <sys/param.h>

static void classes_split_the_span(void **state) {
    struct capture *capture = *state;
    capture_kernel(capture, "ncclAllReduce", 20, 50);
    capture_kernel(capture, "gemm", 10, 30);
    capture_event(capture, "copy",
                  (struct gpu_event_row){.start_ns = 45, .end_ns = 60, .kind = GPU_EVENT_MEMCPY, .bytes = 8});
    capture_event(capture, "set",
                  (struct gpu_event_row){.start_ns = 100, .end_ns = 110, .kind = GPU_EVENT_MEMSET});
    assert_reported(capture, "gpu_events", "{'all':4, 'compute':1, 'comm':1, 'memcpy':1, 'memset':1}");
    assert_reported(capture, "gpu_time",
                    "{'span_ns':100, 'busy_ns':60, 'idle_ns':40, 'compute_ns':20, 'comm_ns':30, "
                    "'memory_ns':25, 'exposed_comm_ns':20, 'exposed_memory_ns':20, 'overlap_ns':10}");
    assert_reported(capture, "top_kernels",
                    "[{'name':'ncclAllReduce', 'class':'comm', 'share':0.6}, {'name':'gemm'}]");
    assert_reported(capture, "transfers", "[{'name':'copy', 'bytes':8}, {'name':'set'}]");
}

static void communication_is_known_by_name(void **state) {
    static const char *const names[] = {
        "RCCL_x",          "dpsk::ep::go",        "deep_ep::go",
        "nvshmem_put",     "multimem_all_reduce", "cross_device_reduce_1stage",
        "AllReduceFusion", "all_reduce_kernel",   "all_reduce",
        "reduce_kernel"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        capture_kernel(*state, names[i], 1, 2);
    assert_reported(*state, "gpu_events", "{'comm':8, 'compute':2}");
}

static void lost_times_are_dropped_and_zero_durations_kept(void **state) {
    struct capture *capture = *state;
    capture_kernel(capture, "no start", 0, 5);
    capture_kernel(capture, "backwards", 9, 5);
    capture_kernel(capture, "instant", 7, 7);
    capture->manifest.processes.items[0].sources.items[0].dropped = 10;
    assert_reported(capture, "",
                    "{'gpu_events':{'all':1}, 'gpu_events_dropped':12, 'sources':{'kernels':{'events':1, "
                    "'dropped':12}}}");
}

static void names_are_demangled_and_ties_go_by_name(void **state) {
    capture_kernel(*state, "f", 1, 5);
    capture_kernel(*state, "_Z5scalePf", 1, 3);
    capture_kernel(*state, "_ZL5scalePf", 1, 3);
    capture_kernel(*state, "_Znot", 1, 5);
    assert_reported(*state, "top_kernels",
                    "[{'name':'_Znot'}, {'name':'f'}, {'name':'scale(float*)', 'count':2}]");
}

static void a_kernel_shows_the_shape_that_took_most_time(void **state) {
    struct gpu_event_row frequent = {.start_ns = 1, .end_ns = 3, .grid = {1, 1, 1}, .block = {32, 1, 1}};
    struct gpu_event_row costly = {.start_ns = 1,
                                   .end_ns = 6,
                                   .grid = {8, 2, 1},
                                   .block = {256, 1, 1},
                                   .registers = 40,
                                   .static_shared_bytes = 16,
                                   .dynamic_shared_bytes = 1024,
                                   .graph_id = 1};
    capture_event(*state, "a", frequent);
    capture_event(*state, "a", costly);
    capture_event(*state, "a", frequent);
    capture_kernel(*state, "shapeless", 1, 2);
    assert_reported(
        *state, "top_kernels",
        "[{'grid':[8,2,1], 'block':[256,1,1], 'registers':40, 'shared_bytes':1040, 'graph_count':1},"
        " {'grid':null, 'block':null, 'registers':null, 'shared_bytes':null}]");
}

static void calls_are_linked_to_their_work(void **state) {
    struct capture *capture = *state;
    capture_call(capture, "cudaGraphLaunch",
                 (struct api_call_row){
                     .start_ns = 1, .end_ns = 8, .correlation_id = 7, .kind = API_CALL_GRAPH_LAUNCH});
    capture_call(capture, "cudaMalloc",
                 (struct api_call_row){.start_ns = 9,
                                       .end_ns = 10,
                                       .correlation_id = 8,
                                       .bytes = 4096,
                                       .result = 2,
                                       .kind = API_CALL_MALLOC});
    capture_event(capture, "a", (struct gpu_event_row){.start_ns = 10, .end_ns = 20, .correlation_id = 7});
    capture_event(capture, "b", (struct gpu_event_row){.start_ns = 22, .end_ns = 25, .correlation_id = 7});
    capture_event(capture, "unlinked",
                  (struct gpu_event_row){.start_ns = 30, .end_ns = 31, .correlation_id = 3});
    assert_reported(
        capture, "api_calls",
        "[{'name':'cudaGraphLaunch', 'kind':'graph_launch', 'total_ns':7, 'gpu_events':2, 'gpu_ns':13},"
        " {'name':'cudaMalloc', 'bytes':4096, 'failed':1, 'gpu_events':0}]");
    assert_reported(capture, "", "{'gpu_events_linked':2, 'gpu_idle_queued_ns':2}");
}

static void links_hold_over_a_long_capture(void **state) {
    for (int64_t i = 1; i <= 300000; i++) {
        capture_call(
            *state, "launch",
            (struct api_call_row){.start_ns = i * 5000, .end_ns = i * 5000 + 1, .correlation_id = i});
        capture_event(*state, "k",
                      (struct gpu_event_row){
                          .start_ns = (i + 1000) * 5000, .end_ns = (i + 1001) * 5000, .correlation_id = i});
    }
    assert_reported(*state, "gpu_events_linked", "300000");
}

static void shares_add_up_to_a_whole(void **state) {
    (void)state;
    struct gpu_shares shares =
        gpu_time_shares(&(struct gpu_time){.compute_ns = 1, .exposed_comm_ns = 1, .idle_ns = 1});
    assert_memory_equal(&shares, (&(struct gpu_shares){334, 333, 0, 333}), sizeof shares);
}

enum { TICKS = 200, DEVICES = 150, COMPUTE = 1, COMM = 2, MEMORY = 4 };

/* What a device's times must be, from what runs in each nanosecond. */
static char *count_ticks(const unsigned char *running, int first, int last) {
    int busy = 0, compute = 0, comm = 0, memory = 0, exposed_comm = 0, exposed_memory = 0, overlap = 0;
    for (int tick = first; tick < last; tick++) {
        int kernels = running[tick] & (COMPUTE | COMM);
        busy += running[tick] != 0;
        compute += (running[tick] & COMPUTE) != 0;
        comm += (running[tick] & COMM) != 0;
        memory += (running[tick] & MEMORY) != 0;
        exposed_comm += kernels == COMM;
        exposed_memory += running[tick] == MEMORY;
        overlap += kernels == (COMPUTE | COMM);
    }
    return must_format(
        "{'span_ns':%d, 'busy_ns':%d, 'idle_ns':%d, 'compute_ns':%d, 'comm_ns':%d, 'memory_ns':%d, "
        "'exposed_comm_ns':%d, 'exposed_memory_ns':%d, 'overlap_ns':%d}",
        last - first, busy, last - first - busy, compute, comm, memory, exposed_comm, exposed_memory,
        overlap);
}

static void the_sweep_agrees_with_counting_every_nanosecond(void **state) {
    uint64_t seed = 1;
    char *expected[DEVICES];
    for (uint32_t device = 0; device < DEVICES; device++) {
        unsigned char running[TICKS] = {0};
        int first = TICKS, last = 0;
        for (uint64_t left = 1 + seeded_random(&seed, 30); left > 0; left--) {
            int start = 1 + (int)seeded_random(&seed, TICKS - 30),
                end = start + (int)seeded_random(&seed, 30);
            int class = 1 << seeded_random(&seed, 3);
            capture_event(
                *state, class == COMM ? "nccl" : "work",
                (struct gpu_event_row){.start_ns = start,
                                       .end_ns = end,
                                       .device = device,
                                       .kind = class == MEMORY ? GPU_EVENT_MEMCPY : GPU_EVENT_KERNEL});
            for (int tick = start; tick < end; tick++)
                running[tick] |= class;
            first = MIN(first, start);
            last = MAX(last, end);
        }
        expected[device] = count_ticks(running, first, last);
    }
    for (uint32_t device = 0; device < DEVICES; device++) {
        AUTO_FREE char *path = must_format("devices/%u", device);
        assert_reported(*state, path, expected[device]);
        free(expected[device]);
    }
}

static int compare_durations(const void *left, const void *right) {
    return compare_numbers(*(const int64_t *)left, *(const int64_t *)right);
}

static void quantiles_agree_with_sorting(void **state) {
    enum { KERNELS = 36, MOST = 700 };
    uint64_t seed = 2;
    char *expected[KERNELS];
    for (int kernel = 0; kernel < KERNELS; kernel++) {
        AUTO_FREE char *name = must_format("%d", kernel);
        int64_t durations[MOST];
        size_t count = 1 + seeded_random(&seed, kernel % 3 ? MOST : 3);
        for (size_t i = 0; i < count; i++) {
            durations[i] = (int64_t)seeded_random(&seed, UINT64_C(1) << kernel);
            capture_kernel(*state, name, 1, 1 + durations[i]);
        }
        qsort(durations, count, sizeof *durations, compare_durations);
        expected[kernel] =
            must_format("{'min_ns':%jd, 'median_ns':%jd, 'p99_ns':%jd, 'max_ns':%jd}", durations[0],
                        durations[(count - 1) / 2], durations[count - 1 - count / 100], durations[count - 1]);
    }
    json_t *kernels = json_at(capture_json(*state), "processes/0/top_kernels");
    for (size_t i = 0; i < KERNELS; i++) {
        AUTO_FREE char *path = must_format("top_kernels/%zu", i);
        AUTO_FREE char *wanted =
            expected[strtol(json_string_value(json_at(json_array_get(kernels, i), "name")), NULL, 10)];
        assert_reported(*state, path, wanted);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CAPTURE_TEST(classes_split_the_span),
        CAPTURE_TEST(communication_is_known_by_name),
        CAPTURE_TEST(lost_times_are_dropped_and_zero_durations_kept),
        CAPTURE_TEST(names_are_demangled_and_ties_go_by_name),
        CAPTURE_TEST(a_kernel_shows_the_shape_that_took_most_time),
        CAPTURE_TEST(calls_are_linked_to_their_work),
        CAPTURE_TEST(links_hold_over_a_long_capture),
        cmocka_unit_test(shares_add_up_to_a_whole),
        CAPTURE_TEST(the_sweep_agrees_with_counting_every_nanosecond),
        CAPTURE_TEST(quantiles_agree_with_sorting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
