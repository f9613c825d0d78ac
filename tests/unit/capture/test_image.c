#include "proc/image.h"

#include "base/cleanup.h"
#include "unit.h"

#include <dlfcn.h>

static struct process self;
static struct maps maps;

static int open_self(void **state) {
    (void)state;
    struct error err;
    return process_open(&self, getpid(), &err) || process_open_memory(&self, &err) ||
           maps_read(&self, &maps, &err);
}

TEST(a_symbol_is_where_dlsym_finds_it_in_its_default_version) {
    static const char *const names[] = {"malloc", "getpid",  "realpath", "pthread_cond_wait",
                                        "glob",   "fmemopen"};
    struct image libc;
    assert_true(image_open_file(&self, &maps, "libc.so*", &libc));
    void *library = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        uint64_t address = image_find_symbol(&libc, names[i]);
        assert_int_equal(address, (uintptr_t)dlsym(library, names[i]));
        assert_true(image_contains(&libc, address));
    }
}

/* This program is linked with the older kind of hash table, which also lists what it imports. */
__attribute__((visibility("default"))) int exported_by_this_test;

TEST(a_program_has_the_symbols_that_it_defines_and_not_those_that_it_imports) {
    struct image program;
    assert_true(image_open_program(&self, &maps, &program));
    assert_true(program.sysv_hash && !program.gnu_hash);
    assert_int_equal(image_find_symbol(&program, "exported_by_this_test"), (uintptr_t)&exported_by_this_test);
    assert_int_equal(image_find_symbol(&program, "getpid"), 0);
}

TEST(a_part_of_a_name_is_not_found) {
    struct image libc;
    assert_true(image_open_file(&self, &maps, "libc.so*", &libc));
    assert_int_equal(image_find_symbol(&libc, "mallo") | image_find_symbol(&libc, "mallocs"), 0);
    assert_int_equal(image_find_symbol(&libc, ""), 0);
}

TEST(memory_without_an_elf_header_is_no_image) {
    struct image image;
    assert_false(image_open(&self, (uintptr_t)&maps, &image));
    assert_false(image_open(&self, 0, &image));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_symbol_is_where_dlsym_finds_it_in_its_default_version),
        cmocka_unit_test(a_program_has_the_symbols_that_it_defines_and_not_those_that_it_imports),
        cmocka_unit_test(a_part_of_a_name_is_not_found),
        cmocka_unit_test(memory_without_an_elf_header_is_no_image),
    };
    return cmocka_run_group_tests(tests, open_self, NULL);
}
