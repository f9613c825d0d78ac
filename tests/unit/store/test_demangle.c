#include "base/clock.h"
#include "capture.h"
#include "store/demangle.h"

#include <string.h>

/* `piece` as often as fits in `size` bytes, between the two ends. */
static char *repeat(const char *start, const char *piece, const char *end, size_t size) {
    char *text = must_calloc(size + 1, 1), *at = stpcpy(text, start);
    while ((size_t)(at - text) + strlen(piece) + strlen(end) <= size)
        at = stpcpy(at, piece);
    stpcpy(at, end);
    return text;
}

static void kernels_read_as_the_cxx_runtime_gives_them(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"_Z3addPKfPfi", "add(float const*, float*, int)"},
        {"_Z4fillILi4ESt5arrayIPcLm3EEEviT0_",
         "void fill<4, std::array<char*, 3ul> >(int, std::array<char*, 3ul>)"},
        {"_ZN12_GLOBAL__N_14copyESs", "(anonymous namespace)::copy(std::string)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *name = demangle(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
    assert_null(demangle("_Z"));
}

static void long_names_are_demangled_up_to_the_limit(void **state) {
    (void)state;
    const char *piece = "30ParameterOfAVeryLongKernelName";
    AUTO_FREE char *fitting = repeat("_Z6kernelI", piece, "Evv", DEMANGLE_MAX_INPUT_BYTES);
    AUTO_FREE char *name = demangle(fitting);
    assert_contains(name, "void kernel<ParameterOfAVeryLongKernelName, ParameterOf");
    AUTO_FREE char *longer = repeat("_Z6kernelI", piece, "Evv", DEMANGLE_MAX_INPUT_BYTES + strlen(piece));
    assert_null(demangle(longer));
}

static void a_name_that_doubles_at_each_step_stays_mangled(void **state) {
    char name[512] = "_Z1f1AIiiE";
    for (const char *step = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *step; step++)
        snprintf(name + strlen(name), sizeof name - strlen(name), "S_IS%c_S%c_E", *step, *step);
    capture_kernel(*state, name, 1, 2);
    assert_string_equal(json_string_value(json_at(capture_json(*state), "processes/0/top_kernels/0/name")),
                        name);
}

/* The search for a pack to expand walks every back-reference before anything is printed. */
static void a_name_that_takes_for_ever_stays_mangled(void **state) {
    (void)state;
    char name[512] = "_Z1fDp1AIS_IiiE";
    for (const char *step = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *step; step++)
        snprintf(name + strlen(name), sizeof name - strlen(name), "S_IS%c_S%c_E%s", *step, *step,
                 step[1] ? "" : "E");
    int64_t start_ns = clock_now_ns();
    assert_null(demangle(name));
    assert_in_range(clock_now_ns() - start_ns, 0, 10 * SECOND_NS);
}

static void deep_nesting_does_not_overflow_the_stack(void **state) {
    (void)state;
    static const char *const pieces[] = {"P", "F", "1AI", "IJ", "Z", "A_", "DTng", "1AIRT_E"};
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        AUTO_FREE char *name = repeat("_Z1fIiEv", pieces[i], "i", DEMANGLE_MAX_INPUT_BYTES);
        assert_null(demangle(name));
    }
}

static void python_names_are_not_demangled(void **state) {
    capture_samples(*state, MAIN_TID, capture_frame(*state, 0, "_Z1fv", "a.py", 2), 1, 3, true);
    assert_reported(*state, "top_python/0/function", "'_Z1fv'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_read_as_the_cxx_runtime_gives_them),
        cmocka_unit_test(long_names_are_demangled_up_to_the_limit),
        CAPTURE_TEST(a_name_that_doubles_at_each_step_stays_mangled),
        cmocka_unit_test(a_name_that_takes_for_ever_stays_mangled),
        cmocka_unit_test(deep_nesting_does_not_overflow_the_stack),
        CAPTURE_TEST(python_names_are_not_demangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
