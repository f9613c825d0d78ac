#include "fuzz_memory.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static void seeded_damage_breaks_no_contract(void **state) {
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    uint8_t input[256];
    for (size_t round = 0; round < 3000; round++) {
        for (size_t i = 0; i < sizeof input; i++)
            input[i] = (uint8_t)nrand48(seed);
        assert_int_equal(LLVMFuzzerTestOneInput(input, round % sizeof input), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(seeded_damage_breaks_no_contract)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
