/* How the probe recognises the driver's functions, and CUPTI's names for calls. */

#include "probe/gpu/nvidia/call_table.h"
#include "probe/gpu/nvidia/dispatch.h"
#include "unit.h"

static void function(void) {}

static __attribute__((used)) void *slot = function, *pointer_to_data = &slot;
static __attribute__((used)) uint32_t driver_state;

/* Assembles the code, and yields the slot that is found in it once `cut` bytes are taken off its end. */
#define SLOT_IN(assembly, cut)                                              \
    __extension__({                                                         \
        const unsigned char *start, *end;                                   \
        __asm__(".pushsection .rodata\n 8: " assembly "\n 9: .popsection\n" \
                "lea 8b(%%rip), %0\n lea 9b(%%rip), %1"                     \
                : "=r"(start), "=r"(end));                                  \
        dispatch_find_slot(start, end - start - (cut));                     \
    })
#define CHECK_STATE "cmpl $0x321cba00, driver_state(%%rip)\n je 9f\n"

TEST(the_slot_is_found_behind_a_jump_or_a_call) {
    assert_ptr_equal(SLOT_IN(CHECK_STATE "jmp *slot(%%rip)", 0), &slot);
    assert_ptr_equal(SLOT_IN("push %%rbp\n" CHECK_STATE
                             ".rept 10\n push 88(%%rbp)\n .endr\n call *slot(%%rip)\n leave",
                             0),
                     &slot);
}

TEST(code_of_another_shape_has_no_slot) {
    assert_null(SLOT_IN("jmp *slot(%%rip)", 0));
    assert_null(SLOT_IN("cmpl $0x321cba01, driver_state(%%rip)\n jmp *slot(%%rip)", 0));
    assert_null(SLOT_IN("movl $0x321cba00, driver_state(%%rip)\n jmp *slot(%%rip)", 0));
    assert_null(SLOT_IN(".long 0x321cba00\n jmp *slot(%%rip)", 0));
    assert_null(SLOT_IN(".fill 64, 1, 0x90\n" CHECK_STATE "jmp *slot(%%rip)", 0));
    assert_null(SLOT_IN(CHECK_STATE ".fill 200, 1, 0x90\n jmp *slot(%%rip)", 0));
    assert_null(SLOT_IN(CHECK_STATE "jmp *slot(%%rip)", 1));
}

TEST(bytes_that_only_look_like_a_call_are_passed_over) {
    assert_ptr_equal(SLOT_IN(CHECK_STATE "call *0x7fff0000(%%rip)\n call *slot+1(%%rip)\n"
                                         "call *pointer_to_data(%%rip)\n jmp *slot(%%rip)",
                             0),
                     &slot);
}

TEST(release_and_stream_suffixes_name_the_same_call) {
    static const char *const pairs[][2] = {
        {"cudaGraphLaunch_v10000", "cudaGraphLaunch"},  {"cudaGraphLaunch_ptsz_v10000", "cudaGraphLaunch"},
        {"cudaMallocAsync_v11020", "cudaMallocAsync"},  {"cudaMemcpyAsync_v3020", "cudaMemcpyAsync"},
        {"cuLaunchKernelEx_ptsz", "cuLaunchKernelEx"},  {"cuMemcpyHtoD_v2_ptds", "cuMemcpyHtoD_v2"},
        {"cuCtxSynchronize_v2", "cuCtxSynchronize_v2"},
    };
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        assert_string_equal(call_table_find(pairs[i][0])->name, pairs[i][1]);
}

TEST(a_longer_name_or_another_version_is_another_call) {
    static const char *const names[] = {"",           "cudaMallocArray_v3020", "cudaFreeArray_v3020",
                                        "cuMemAlloc", "cuMemAlloc_v2_v3",      "cuMemcpy_v2"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        assert_null(call_table_find(names[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_slot_is_found_behind_a_jump_or_a_call),
        cmocka_unit_test(code_of_another_shape_has_no_slot),
        cmocka_unit_test(bytes_that_only_look_like_a_call_are_passed_over),
        cmocka_unit_test(release_and_stream_suffixes_name_the_same_call),
        cmocka_unit_test(a_longer_name_or_another_version_is_another_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
