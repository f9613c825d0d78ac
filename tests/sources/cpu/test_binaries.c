#include "base/cleanup.h"
#include "base/file.h"
#include "fuzz_binary.h"
#include "report/cpu/parts.h"
#include "unit.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>

static const char *library_path;

static uint8_t *read_library(size_t *size, const Elf64_Phdr **header) {
    uint8_t *bytes = (uint8_t *)file_read(AT_FDCWD, library_path, 1 << 20, size);
    assert_non_null(bytes);
    for (*header = (const Elf64_Phdr *)(bytes + sizeof(Elf64_Ehdr)); (*header)->p_type != PT_GNU_EH_FRAME;)
        ++*header;
    return bytes;
}

static void set_header(uint8_t *bytes, size_t size, uint16_t place) {
    memcpy(bytes + size - sizeof place, &place, sizeof place);
}

TEST(the_sorted_table_and_a_walk_of_the_section_find_the_same_functions) {
    size_t size;
    const Elf64_Phdr *header;
    AUTO_FREE uint8_t *bytes = read_library(&size, &header);
    int by_walk = fuzz_binary(bytes, size);
    set_header(bytes, size, header->p_offset);
    assert_true(by_walk > 2);
    assert_int_equal(fuzz_binary(bytes, size), by_walk);
}

TEST(seeded_damage_to_a_library_breaks_no_contract) {
    size_t size;
    const Elf64_Phdr *header;
    AUTO_FREE uint8_t *original = read_library(&size, &header);
    AUTO_FREE uint8_t *bytes = must_resize(NULL, size, 1);
    unsigned short seed[3] = {1, 2, 3};
    for (int round = 0; round < 1500; round++) {
        memcpy(bytes, original, size);
        set_header(bytes, size, round % 2 ? header->p_offset : 0);
        for (long changes = nrand48(seed) % 12; changes >= 0; changes--) {
            size_t near_rules = header->p_offset + nrand48(seed) % 300,
                   near_end = size - 1 - nrand48(seed) % 3000;
            bytes[changes % 4 ? near_rules : near_end] = nrand48(seed);
        }
        fuzz_binary(bytes, size);
    }
}

TEST(a_short_name_keeps_its_scopes_and_loses_its_types) {
    static const char *const cases[][2] = {
        {"malloc", "malloc"},
        {"[Python bytecode]", "[Python bytecode]"},
        {"void at::native::(anonymous namespace)::add<float, 2>(at::Tensor&) [clone .cold]",
         "at::native::add"},
        {"std::vector<int, std::allocator<int> >::size() const", "std::vector::size"},
        {"f(int)::{lambda(long)#1}::operator()(long) const", "f::{lambda#1}::operator()"},
        {"std::ostream& std::operator<< <char>(std::ostream&, char)", "std::operator<<"},
        {"operator new(unsigned long)", "operator new"},
        {"(", "("},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *name = native_name_shorten(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

int main(int argc, char **argv) {
    library_path = argv[argc - 1];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sorted_table_and_a_walk_of_the_section_find_the_same_functions),
        cmocka_unit_test(seeded_damage_to_a_library_breaks_no_contract),
        cmocka_unit_test(a_short_name_keeps_its_scopes_and_loses_its_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
