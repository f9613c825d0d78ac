#include "base/cleanup.h"
#include "base/clock.h"
#include "fake_python.h"
#include "observe/python/functions.h"
#include "observe/python/stack_reader.h"
#include "observe/python/thread_states.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Each test runs once for each release, on a thread that is in main, line 11. */
struct fixture {
    struct fake_python *fake;
    uint64_t main_frame;
    struct python_stack_reader stacks;
    python_frame_list frames;
    int64_t now_ns;
    char text[256];
};

static int set_up(void **state) {
    struct fixture *fixture = must_calloc(1, sizeof *fixture);
    fixture->fake = fake_python_new(*(const int *)*state);
    fixture->main_frame = fake_call(fixture->fake, fake_code(fixture->fake, "main", 10), 0);
    python_stack_reader_init(&fixture->stacks, &fixture->fake->reader, &fixture->fake->layout);
    *state = fixture;
    return 0;
}

static int tear_down(void **state) {
    struct fixture *fixture = *state;
    python_stack_reader_free(&fixture->stacks);
    free(fixture->frames.items);
    free(fixture->fake);
    free(fixture);
    return 0;
}

/* Outermost first, as far as it fits. */
static const char *read_stack(struct fixture *fixture) {
    if (!python_stack_reader_read(&fixture->stacks, fixture->fake->thread, fixture->now_ns, &fixture->frames))
        return "dropped";
    size_t length = 0;
    fixture->text[0] = '\0';
    for (size_t i = fixture->frames.count; i-- > 0 && length < sizeof fixture->text;) {
        struct python_frame *frame = &fixture->frames.items[i];
        python_functions_describe(&fixture->stacks.functions, frame);
        length += (size_t)snprintf(fixture->text + length, sizeof fixture->text - length, "%s%s:%d",
                                   length ? " " : "", frame->function, frame->line);
    }
    return fixture->text;
}

static void frames_have_their_function_and_line(void **state) {
    struct fixture *fixture = *state;
    fake_call(fixture->fake, fake_code(fixture->fake, "step", 20), 1);
    assert_string_equal(read_stack(fixture), "main:11 step:22");
    assert_string_equal(fixture->frames.items[0].file, "job.py");
    assert_int_equal(fixture->frames.items[0].first_line, 20);
}

static void a_thread_outside_python_has_no_frames(void **state) {
    struct fixture *fixture = *state;
    fake_put(fixture->fake, fixture->fake->top_frame_slot, 0, 8);
    assert_string_equal(read_stack(fixture), "");
}

static void a_deep_stack_keeps_its_inner_end_and_marks_the_cut(void **state) {
    struct fixture *fixture = *state;
    uint64_t code = fake_code(fixture->fake, "recurse", 20);
    for (int depth = 1; depth < PYTHON_MAX_DEPTH; depth++)
        fake_call(fixture->fake, code, 0);
    assert_memory_equal(read_stack(fixture), "main:11 recurse:21", 18);
    fake_call(fixture->fake, code, 1);
    assert_memory_equal(read_stack(fixture), "[outer frames cut]:0 recurse:21", 31);
    assert_int_equal(fixture->frames.count, PYTHON_MAX_DEPTH + 1);
    assert_int_equal(fixture->frames.items[0].line, 22);
}

static void a_circle_of_frames_is_dropped(void **state) {
    struct fixture *fixture = *state;
    struct fake_python *fake = fixture->fake;
    uint64_t inner = fake_call(fake, fake_code(fake, "step", 20), 0);
    fake_put(fake, fixture->main_frame + fake->layout.at.frame_caller, inner, 8);
    assert_string_equal(read_stack(fixture), "dropped");
}

static void a_frame_whose_code_is_another_object_is_dropped(void **state) {
    struct fixture *fixture = *state;
    fake_call(fixture->fake, fake_string(fixture->fake, "text", 4, 1), 0);
    assert_string_equal(read_stack(fixture), "dropped");
}

static void change_innermost_code(struct fake_python *fake) {
    const uint64_t *first_code = fake->run_context;
    fake_put(fake, fake_word(fake, fake->top_frame_slot) + fake->layout.at.frame_code,
             *first_code + 8 * fake->reads, 8);
}

static void a_call_too_short_to_read_goes_to_its_caller(void **state) {
    struct fixture *fixture = *state;
    uint64_t code = fake_code(fixture->fake, "brief", 20);
    fake_call(fixture->fake, code, 0);
    fixture->fake->run = change_innermost_code;
    fixture->fake->run_context = &code;
    assert_string_equal(read_stack(fixture), "main:11");
}

/* As when a code object and its name are freed, and the next ones get their addresses. */
static void rename_in_place(struct fake_python *fake, uint64_t code, char initial) {
    const struct python_offsets *at = &fake->layout.at;
    fake_put(fake, fake_word(fake, code + at->code_name) + at->string_ascii_data, (uint8_t)initial, 1);
    if (at->code_version)
        fake_put(fake, code + at->code_version, (uint8_t)initial, 4);
}

static void new_code_at_an_old_address_gets_its_own_name(void **state) {
    struct fixture *fixture = *state;
    uint64_t code = fake_code(fixture->fake, "a", 20);
    fake_call(fixture->fake, code, 0);
    assert_string_equal(read_stack(fixture), "main:11 a:21");
    uint32_t first_id = fixture->frames.items[0].function_id;
    fixture->now_ns = 100 * SECOND_NS;
    assert_string_equal(read_stack(fixture), "main:11 a:21");
    rename_in_place(fixture->fake, code, 'b');
    assert_string_equal(read_stack(fixture), "main:11 b:21");
    rename_in_place(fixture->fake, code, 'a');
    assert_string_equal(read_stack(fixture), "main:11 a:21");
    assert_int_equal(fixture->frames.items[0].function_id, first_id);
}

static void replaced_outer_code_is_noticed_within_a_second(void **state) {
    struct fixture *fixture = *state;
    uint64_t code = fake_code(fixture->fake, "a", 20);
    fake_call(fixture->fake, code, 0);
    fake_call(fixture->fake, fake_code(fixture->fake, "inner", 30), 0);
    read_stack(fixture);
    fixture->now_ns = 100 * SECOND_NS;
    read_stack(fixture);
    rename_in_place(fixture->fake, code, 'b');
    fixture->now_ns += SECOND_NS;
    assert_string_equal(read_stack(fixture), "main:11 b:21 inner:31");
}

static void the_thread_list_names_the_gil_holder_and_ends_at_a_circle(void **state) {
    struct fake_python *fake = ((struct fixture *)*state)->fake;
    AUTO_FREE struct python_thread_states *states = must_calloc(1, sizeof *states);
    assert_true(python_thread_states_read(&fake->reader, &fake->layout, fake->runtime, states));
    assert_int_equal(states->count, 1);
    assert_true(states->items[0].holds_gil);
    fake_put(fake, fake->thread + fake->layout.at.thread_next, fake->thread, 8);
    assert_false(python_thread_states_read(&fake->reader, &fake->layout, fake->runtime, states));
    assert_int_equal(states->count, 1);
}

/* Each address seems to hold the one real code object. */
static bool read_aliased(void *context, uint64_t address, void *buffer, size_t size) {
    const struct fake_python *fake = context;
    return python_read(&fake->reader, address & UINT32_MAX, buffer, size);
}

static void endless_code_objects_do_not_grow_the_cache(void **state) {
    struct fixture *fixture = *state;
    struct python_reader aliased = {read_aliased, fixture->fake};
    python_stack_reader_init(&fixture->stacks, &aliased, &fixture->fake->layout);
    uint64_t code = fake_code(fixture->fake, "generated", 20);
    for (uint64_t i = 0; i < UINT64_C(2) * PYTHON_CODE_MAX_COUNT; i++) {
        assert_non_null(python_code_cache_find(&fixture->stacks.codes, i << 32 | code, true));
        assert_in_range(fixture->stacks.codes.codes.count, 1, PYTHON_CODE_MAX_COUNT);
    }
}

static void endless_functions_share_one_id_and_old_ones_keep_theirs(void **state) {
    struct intern_table *functions = &((struct fixture *)*state)->stacks.functions;
    char file[4000] = {0};
    memset(file, 'f', sizeof file - 1);
    struct python_frame frame = {0};
    for (int line = 0; line < 2 * PYTHON_FUNCTIONS_MAX_BYTES / (int)sizeof file; line++)
        frame.function_id = python_functions_add(functions, "generated", file, line);
    python_functions_describe(functions, &frame);
    assert_string_equal(frame.function, "[too many functions]");
    assert_in_range(functions->bytes_used, 1, PYTHON_FUNCTIONS_MAX_BYTES + sizeof file);
    assert_int_equal(python_functions_add(functions, "generated", file, 0), 1);
}

#define TEST(function) cmocka_unit_test_prestate_setup_teardown(function, set_up, tear_down, &minor)

int main(void) {
    int failed = 0;
    for (int minor = PYTHON_OLDEST_MINOR; minor <= PYTHON_NEWEST_MINOR; minor++) {
        const struct CMUnitTest tests[] = {
            TEST(frames_have_their_function_and_line),
            TEST(a_thread_outside_python_has_no_frames),
            TEST(a_deep_stack_keeps_its_inner_end_and_marks_the_cut),
            TEST(a_circle_of_frames_is_dropped),
            TEST(a_frame_whose_code_is_another_object_is_dropped),
            TEST(a_call_too_short_to_read_goes_to_its_caller),
            TEST(new_code_at_an_old_address_gets_its_own_name),
            TEST(replaced_outer_code_is_noticed_within_a_second),
            TEST(the_thread_list_names_the_gil_holder_and_ends_at_a_circle),
            TEST(endless_code_objects_do_not_grow_the_cache),
            TEST(endless_functions_share_one_id_and_old_ones_keep_theirs),
        };
        print_message("Python 3.%d\n", minor);
        failed += cmocka_run_group_tests(tests, NULL, NULL);
    }
    return failed;
}
