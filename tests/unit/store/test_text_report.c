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

static void kernel_names_keep_what_tells_them_apart(void **state) {
    (void)state;
    static const char *const cases[][2] = {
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
        cmocka_unit_test(kernel_names_keep_what_tells_them_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
