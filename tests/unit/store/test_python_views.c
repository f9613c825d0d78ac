#include "capture.h"

#define TORCH "/env/lib/python3.12/site-packages/torch/data.py"
#define THREADING "/usr/lib/python3.12/threading.py"
#define OTHER_TID 101
#define NATIVE_TID 102

static void recursion_counts_once(void **state) {
    struct capture *capture = *state;
    uint32_t outer = capture_frame(capture, capture_frame(capture, 0, "main", "a.py", 9), "walk", "a.py", 3);
    capture_samples(capture, MAIN_TID, outer, 1, 2, false);
    capture_samples(capture, MAIN_TID, capture_frame(capture, outer, "walk", "a.py", 4), 2, 5, true);
    assert_reported(capture, "top_python",
                    "[{'function':'walk', 'file':'a.py', 'line':1, 'hot_line':4, 'self_ns':4000000, "
                    "'total_ns':4000000, 'self_on_cpu_ns':3000000},"
                    " {'function':'main', 'self_ns':0, 'total_ns':4000000}]");
}

static void idle_threads_are_left_out(void **state) {
    struct capture *capture = *state;
    capture_samples(capture, MAIN_TID, capture_frame(capture, 0, "work", "a.py", 2), 1, 11, true);
    capture_samples(capture, OTHER_TID, capture_frame(capture, 0, "wait", THREADING, 2), 1, 100, false);
    spool_add_thread(capture->stream, &(struct thread_row){.tid = OTHER_TID,
                                                           .name = spool_intern(capture->stream, "monitor")});
    assert_reported(capture, "top_python", "[{'function':'work'}]");
    assert_reported(capture, "python_threads/1",
                    "{'name':'monitor', 'idle':true, 'usual_frame':{'function':'wait'}}");
}

static void a_process_that_only_sleeps_shows_where(void **state) {
    struct capture *capture = *state;
    capture_samples(capture, OTHER_TID, capture_frame(capture, 0, "wait", THREADING, 2), 1, 11, false);
    capture_samples(capture, MAIN_TID, capture_frame(capture, 0, "nap", "a.py", 2), 1, 11, false);
    assert_reported(capture, "top_python", "[{'function':'nap', 'self_ns':10000000, 'self_on_cpu_ns':0}]");
}

static void stacks_in_a_loop_end(void **state) {
    struct capture *capture = *state;
    uint32_t stack = capture_frame(capture, capture_frame(capture, 2, "a", "a.py", 2), "b", "a.py", 2);
    capture_samples(capture, MAIN_TID, stack, 1, 2, true);
    assert_reported(capture, "top_python/0", "{'function':'b', 'total_ns':1000000}");
}

/* The GPU idles from 10 to 20 ms, until a kernel that `launcher` launched. The main thread meanwhile waits in
 * a library, called from the user's train(). */
static void add_gap(struct capture *capture, uint32_t launcher) {
    capture_kernel(capture, "before", 1 * MS, 10 * MS);
    capture_call(
        capture, "launch",
        (struct api_call_row){.start_ns = 19 * MS, .end_ns = 20 * MS, .correlation_id = 5, .tid = launcher});
    capture_event(capture, "after",
                  (struct gpu_event_row){.start_ns = 20 * MS, .end_ns = 30 * MS, .correlation_id = 5});
    capture_samples(capture, MAIN_TID, capture_frame(capture, 0, "train", "/app/a.py", 8), 1, 10, true);
    uint32_t loading =
        capture_frame(capture, capture_frame(capture, 0, "train", "/app/a.py", 7), "next", TORCH, 50);
    capture_samples(capture, MAIN_TID, loading, 10, 20, false);
}

static void a_gap_goes_to_the_thread_that_ends_it(void **state) {
    struct capture *capture = *state;
    add_gap(capture, MAIN_TID);
    capture_samples(capture, OTHER_TID, capture_frame(capture, 0, "spin", "/app/b.py", 2), 1, 20, true);
    assert_reported(capture, "gpu_gaps",
                    "[{'duration_ns':10000000, 'previous':'before', 'next':'after', 'queued_ns':0, "
                    "'python':{'function':'next', 'line':50, 'samples':10,"
                    " 'thread_chosen_as':'launcher', 'user_frame':{'function':'train', 'line':7}}}]");
    assert_reported(capture, "idle_by_python_line",
                    "[{'user_frame':{'line':7}, 'idle_ns':10000000, 'share':1.0}]");
}

static void a_native_thread_s_gap_goes_to_the_gil_holder(void **state) {
    struct capture *capture = *state;
    add_gap(capture, NATIVE_TID);
    capture_samples(capture, OTHER_TID, capture_frame(capture, 0, "spin", "/app/b.py", 2), 10, 20, true);
    assert_reported(capture, "gpu_gaps/0/python", "{'function':'spin', 'thread_chosen_as':'gil_holder'}");
}

static void where_all_wait_a_gap_goes_to_the_busiest_thread(void **state) {
    struct capture *capture = *state;
    capture_samples(capture, OTHER_TID, capture_frame(capture, 0, "wait", THREADING, 2), 1, 30, false);
    add_gap(capture, NATIVE_TID);
    assert_reported(capture, "gpu_gaps/0/python", "{'function':'next', 'thread_chosen_as':'busiest'}");
}

static void a_gap_with_only_a_bystander_s_sample_names_no_line(void **state) {
    struct capture *capture = *state;
    capture_kernel(capture, "before", 1 * MS, 10 * MS);
    capture_kernel(capture, "after", 10 * MS + 5, 20 * MS);
    uint32_t work = capture_frame(capture, 0, "work", "a.py", 2);
    capture_samples(capture, MAIN_TID, work, 1, 10, true);
    capture_samples(capture, MAIN_TID, work, 11, 20, true);
    capture_samples(capture, OTHER_TID, capture_frame(capture, 0, "wait", THREADING, 2), 1, 20, false);
    assert_reported(capture, "",
                    "{'idle_by_python_line':[], 'gpu_gaps':[{'duration_ns':5, 'python':null, 'note':'no "
                    "Python sample fell in this gap'}]}");
}

static void idle_time_by_line_covers_short_gaps_and_never_exceeds_the_whole(void **state) {
    struct capture *capture = *state;
    for (int64_t ms = 0; ms <= 100; ms++)
        capture_kernel(capture, "k", ms * MS + 1000, (ms + 1) * MS);
    capture_samples(capture, MAIN_TID, capture_frame(capture, 0, "f", "a.py", 2), 1, 76, true);
    capture_samples(capture, MAIN_TID, capture_frame(capture, 0, "f", "a.py", 3), 76, 101, true);
    assert_reported(capture, "idle_by_python_line",
                    "[{'line':2, 'samples':75, 'idle_ns':75000}, {'line':3, 'samples':25, 'idle_ns':25000}]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CAPTURE_TEST(recursion_counts_once),
        CAPTURE_TEST(idle_threads_are_left_out),
        CAPTURE_TEST(a_process_that_only_sleeps_shows_where),
        CAPTURE_TEST(stacks_in_a_loop_end),
        CAPTURE_TEST(a_gap_goes_to_the_thread_that_ends_it),
        CAPTURE_TEST(a_native_thread_s_gap_goes_to_the_gil_holder),
        CAPTURE_TEST(where_all_wait_a_gap_goes_to_the_busiest_thread),
        CAPTURE_TEST(a_gap_with_only_a_bystander_s_sample_names_no_line),
        CAPTURE_TEST(idle_time_by_line_covers_short_gaps_and_never_exceeds_the_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
