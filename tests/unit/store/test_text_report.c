#include "base/text.h"
#include "capture.h"
#include "report/kernel_name.h"

#include <string.h>

static const struct report_options wide = {.width = 200};

/* The GPU works 3 ms, waits 6 ms for `function`, and works 1 ms. */
static void add_stalled_job(struct capture *capture, const char *kernel, const char *function,
                            const char *file) {
    capture_event(capture, kernel,
                  (struct gpu_event_row){.start_ns = 1 * MS,
                                         .end_ns = 4 * MS,
                                         .grid = {65535, 1024, 64},
                                         .block = {32, 16, 2},
                                         .registers = 255,
                                         .static_shared_bytes = 49152});
    capture_kernel(capture, "small", 10 * MS, 11 * MS);
    capture_call(capture, function, (struct api_call_row){.start_ns = 1, .end_ns = 2});
    capture_samples(capture, MAIN_TID, capture_frame(capture, 0, function, file, 7), 4, 10, true);
}

static void the_answer_comes_first(void **state) {
    add_stalled_job(*state, "void ns::gemm<float>(float*)", "load", "/app/src/data.py");
    const char *opening = "The GPU was busy for 40.0% of 10.0 ms and idle for 60.0%.\n"
                          "The top kernel is gemm<float>, with 75.0% of kernel time in 1 launch.\n"
                          "For about 100% of the idle time, Python was at load (src/data.py:7).\n\n";
    assert_memory_equal(capture_text(*state, wide), opening, strlen(opening));
}

static void troubles_are_told_at_the_top(void **state) {
    struct capture *capture = *state;
    add_stalled_job(capture, "gemm", "load", "data.py");
    struct process_info *process = &capture->manifest.processes.items[0];
    process->detach = DETACH_PENDING;
    process->detach_note = must_strdup("a graph was being captured");
    process->end_reason = must_strdup("the process exited");
    process->sources.items[0].start_ns = MS;
    process->sources.items[0].end_ns = 101 * MS;
    capture_text(capture, wide);
    *strstr(capture->text, "\n\n") = '\0';
    assert_contains(capture->text, "That work spans only 10.0 ms of the 100 ms recorded");
    assert_contains(capture->text, "The capture ended early for pid 100: the process exited.");
    assert_contains(capture->text, "Detach is pending for pid 100: a graph was being captured.");
}

static void an_empty_section_says_why(void **state) {
    struct capture *capture = *state;
    struct source_info *sources = capture->manifest.processes.items[0].sources.items;
    sources[1].state = SOURCE_OFF;
    sources[2].state = SOURCE_UNAVAILABLE;
    sources[2].reason = must_strdup("not a Python process");
    const char *text = capture_text(capture, wide);
    assert_contains(text, "GPU time\n  None: the process was idle, and launched nothing on a GPU.");
    assert_contains(text, "CUDA calls\n  None: the cuda source was off.");
    assert_contains(text, "functions\n  None: the python source was unavailable: not a Python process.");
}

static void the_job_s_text_stays_text_and_fits(void **state) {
    struct capture *capture = *state;
    char hostile[2000] = "\033[2J\r\n\xc2\x9b\xff%s%n";
    for (char *end = hostile + strlen(hostile); end < hostile + sizeof hostile - 10;)
        end = stpcpy(end, "模型e\xcc\x81");
    add_stalled_job(capture, hostile, hostile, hostile);
    struct process_info *process = &capture->manifest.processes.items[0];
    process->command = must_strdup(hostile);
    process->host = must_strdup(hostile);
    process->python_version = must_strdup(hostile);
    process->end_reason = must_strdup(hostile);
    process->sources.items[0].reason = must_strdup(hostile);
    *LIST_APPEND(&process->devices) = (struct device_info){.name = must_strdup(hostile)};
    *LIST_APPEND(&capture->manifest.warnings) = must_strdup(hostile);
    for (int width = 60; width <= 120; width += 20) {
        assert_contains(capture_text(capture, (struct report_options){.width = width}), "\\x1b[2J");
        for (char *rest = capture->text, *line; (line = strsep(&rest, "\n"));) {
            AUTO_FREE char *printable = text_printable(line);
            assert_string_equal(line, printable);
            assert_in_range(text_width(line), 0, width);
        }
    }
}

static void wide_characters_keep_columns_aligned(void **state) {
    struct capture *capture = *state;
    capture_samples(capture, MAIN_TID, capture_frame(capture, 0, "训练", "a.py", 2), 1, 3, true);
    capture_samples(capture, MAIN_TID, capture_frame(capture, 0, "step", "b.py", 2), 3, 4, true);
    assert_contains(capture_text(capture, wide), "训练      a.py:2");
    assert_contains(capture->text, "step      b.py:2");
}

static void colour_comes_only_when_asked_for(void **state) {
    assert_null(strchr(capture_text(*state, wide), '\033'));
    assert_contains(capture_text(*state, (struct report_options){.colour = true}), "\033[1m");
}

static void many_processes_get_an_overview_and_a_few_details(void **state) {
    struct capture *capture = *state;
    for (int64_t i = 0; i < 8; i++) {
        if (i)
            capture_add_process(capture);
        capture->manifest.processes.items[i].rank = i;
        capture_kernel(capture, "k", 1, i == 5 ? 11 : 81 + i);
        capture_kernel(capture, "k", 91, 101);
    }
    const char *text = capture_text(capture, wide);
    assert_contains(text, "from 20.0% on rank 5 (pid 105) to 97.0% on rank 7 (pid 107)");
    assert_contains(text, "Details follow for 2 of these 8");
    assert_contains(text, "Details of rank 2 (pid 102), a typical one");
    assert_contains(text, "Details of rank 5 (pid 105), the one whose GPU is most idle");
    assert_int_equal(json_array_size(json_at(capture_json(capture), "processes")), 8);
}

static const char *headline(struct capture *capture) {
    capture_text(capture, wide);
    *strstr(capture->text, "\n\n") = '\0';
    return capture->text;
}

static void a_hung_main_thread_is_not_hidden_by_a_heartbeat(void **state) {
    struct capture *capture = *state;
    capture_samples(capture, MAIN_TID, capture_frame(capture, 0, "take_lock", "a.py", 6), 1, 101, false);
    uint32_t heartbeat = capture_frame(capture, 0, "heartbeat", "a.py", 4);
    capture_samples(capture, MAIN_TID + 1, heartbeat, 1, 6, true);
    capture_samples(capture, MAIN_TID + 1, heartbeat, 6, 101, false);
    assert_contains(headline(capture),
                    "The main thread waited for 100% of its time at take_lock (a.py:6).\n"
                    "In its other threads, Python spent 100% of its time at heartbeat (a.py:4), waiting.");
}

/* The GPU is traced from 1 to 1001 ms, and works until `stop_ms`. Python goes on for longer. */
static void add_rank(struct capture *capture, int rank, int stop_ms) {
    struct process_info *process = rank ? capture_add_process(capture) : capture->manifest.processes.items;
    uint32_t tid = MAIN_TID + rank;
    process->rank = rank;
    process->sources.items[0].start_ns = MS;
    process->sources.items[0].end_ns = 1001 * MS;
    capture_call(capture, "launch",
                 (struct api_call_row){.start_ns = 1, .end_ns = 2, .tid = tid, .correlation_id = 1});
    capture_event(capture, "k",
                  (struct gpu_event_row){.start_ns = MS, .end_ns = stop_ms * MS, .correlation_id = 1});
    capture_samples(capture, tid, capture_frame(capture, 0, "step", "a.py", 2), 1, stop_ms, true);
    capture_samples(capture, tid, capture_frame(capture, 0, "save", "a.py", 9), stop_ms, 1100, false);
    capture_samples(capture, 999, capture_frame(capture, 0, "bystander", "a.py", 20), 1, 1100, true);
}

static void a_stall_at_the_end_has_its_line_and_leaves_gpu_time_alone(void **state) {
    add_rank(*state, 0, 401);
    assert_reported(
        *state, "",
        "{'gpu_time':{'span_ns':400000000, 'idle_ns':0}, 'gpu_gaps':[], 'idle_by_python_line':[], "
        "'gpu_trailing_gap':{'start_ns':401000000, 'duration_ns':600000000, 'stalled':true, "
        "'python':{'function':'save', 'line':9, 'gap_samples':600, 'tid':100}}}");
    assert_contains(capture_text(*state, wide), "600/600  save (a.py:9)");
    assert_contains(headline(*state),
                    "No GPU work finished in the last 600 ms, while Python was at save (a.py:9).");
}

static void a_short_pause_at_the_end_is_no_stall(void **state) {
    add_rank(*state, 0, 991);
    assert_reported(*state, "gpu_trailing_gap", "{'duration_ns':10000000, 'stalled':false}");
    assert_null(strstr(headline(*state), "No GPU work finished"));
}

static void one_rank_that_hangs_midway_is_named(void **state) {
    for (int rank = 0; rank < 6; rank++)
        add_rank(*state, rank, rank == 4 ? 501 : 1001);
    const char *text = headline(*state);
    assert_contains(text, "spans only 500 ms of the 1.00 s recorded on rank 4 (pid 104)");
    assert_contains(text, "on rank 4 (pid 104) in the last 500 ms, while Python was at save (a.py:9).");
}

static void workers_are_folded(void **state) {
    struct capture *capture = *state;
    add_rank(capture, 0, 1001);
    add_rank(capture, 1, 1001);
    capture->manifest.processes.items[1].end_reason = must_strdup("it was killed");
    for (int i = 0; i < 10; i++) {
        struct process_info *worker = capture_add_process(capture);
        worker->end_reason = i < 8 ? must_strdup("the process exited") : NULL;
        worker->sources.items[0].state = SOURCE_UNAVAILABLE;
        worker->sources.items[0].reason = must_format("process %d ended in step 1000", (int)worker->pid);
    }
    const char *text = capture_text(capture, wide);
    assert_contains(text, "The capture ended early for rank 1 (pid 101): it was killed.");
    assert_contains(
        text, "And 10 more with no rank and no GPU, as data loader workers are; 8 of them ended early.");
    assert_contains(text, "10 of 12 processes");
    assert_contains(text, "process PID ended in step 1000");
    assert_null(strstr(text, "105"));
    assert_int_equal(json_array_size(json_at(capture_json(capture), "processes")), 12);
}

static void one_process_can_be_chosen(void **state) {
    for (int rank = 0; rank < 5; rank++)
        add_rank(*state, rank, 101 + 100 * rank);
    assert_contains(capture_text(*state, wide), "`gputap report --pid PID` or `--rank N` shows another");
    assert_contains(capture_text(*state, (struct report_options){.choice = {CHOOSE_RANK, 3}}),
                    "busy for 100% of 400 ms");
    json_auto_t *json = json_loads(
        capture_text(*state, (struct report_options){.json = true, .choice = {CHOOSE_PID, 102}}), 0, NULL);
    assert_int_equal(json_array_size(json_at(json, "processes")), 1);
    assert_int_equal(json_integer_value(json_at(json, "processes/0/gpu_time/busy_ns")), 300 * MS);
    struct capture *capture = *state;
    struct report_options unknown = {.choice = {CHOOSE_RANK, 7}};
    assert_int_equal(report_print(capture->path, &unknown, stdout, &capture->err), -1);
    assert_string_equal(capture->err.message, "this profile has no rank 7; choose from 0, 1, 2, 3, 4");
}

static void kernel_names_keep_what_tells_them_apart(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"void at::<unnamed>::norm<(bool)0, float, scale(const T1 &)::[lambda(int) (instance 1)]>(T2)",
         "norm<scale, float>"},
        {"void at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<c10::Half, "
         "at::native::MulFunctor<float> >, std::array<char*, 3ul> >(int)",
         "vectorized_elementwise_kernel<MulFunctor, Half, float>"},
        {"void at::(anonymous namespace)::fill<1>(int)", "fill"},
        {"std::enable_if<!(false), void>::type internal::gemvx::kernel<int, float>(int)", "kernel<float>"},
        {"ampere_sgemm_128x64_nn", "ampere_sgemm_128x64_nn"},
        {"Memcpy HtoD (Pinned -> Device)", "Memcpy HtoD (Pinned -> Device)"},
        {"void tile<64, 8>(int)", "tile [64]"},
        {"void tile<128, 8>(int)", "tile [128] [8]"},
        {"void tile<128, 16>(int)", "tile [128] [16]"},
    };
    const char *names[COUNT_OF(cases)];
    char *short_names[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        names[i] = cases[i][0];
    kernel_names_shorten(names, COUNT_OF(cases), short_names);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(short_names[i], cases[i][1]);
        free(short_names[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CAPTURE_TEST(the_answer_comes_first),
        CAPTURE_TEST(troubles_are_told_at_the_top),
        CAPTURE_TEST(an_empty_section_says_why),
        CAPTURE_TEST(the_job_s_text_stays_text_and_fits),
        CAPTURE_TEST(wide_characters_keep_columns_aligned),
        CAPTURE_TEST(colour_comes_only_when_asked_for),
        CAPTURE_TEST(many_processes_get_an_overview_and_a_few_details),
        CAPTURE_TEST(a_hung_main_thread_is_not_hidden_by_a_heartbeat),
        CAPTURE_TEST(a_stall_at_the_end_has_its_line_and_leaves_gpu_time_alone),
        CAPTURE_TEST(a_short_pause_at_the_end_is_no_stall),
        CAPTURE_TEST(one_rank_that_hangs_midway_is_named),
        CAPTURE_TEST(workers_are_folded),
        CAPTURE_TEST(one_process_can_be_chosen),
        cmocka_unit_test(kernel_names_keep_what_tells_them_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
