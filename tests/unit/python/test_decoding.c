#include "base/cleanup.h"
#include "base/memory.h"
#include "fake_python.h"
#include "observe/python/text.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* For code whose definition is on line 10. */
static int line_at(enum python_line_format format, const uint8_t *table, size_t size, uint32_t offset) {
    struct python_line_range ranges[16];
    struct python_line_cursor cursor = python_lines_start(format, table, size, 10);
    size_t count = 0;
    while (count < COUNT_OF(ranges) && python_lines_next(&cursor, &ranges[count]))
        count++;
    return python_lines_find(ranges, count, offset);
}

static void lnotab_steps_both_ways_and_its_last_line_has_no_end(void **state) {
    (void)state;
    const uint8_t table[] = {0, 1, 4, 127, 0, 3, 6, 256 - 2};
    assert_int_equal(line_at(PYTHON_LINES_LNOTAB, table, sizeof table, 2), 11);
    assert_int_equal(line_at(PYTHON_LINES_LNOTAB, table, sizeof table, 4), 141);
    assert_int_equal(line_at(PYTHON_LINES_LNOTAB, table, sizeof table, 5000), 139);
    assert_int_equal(line_at(PYTHON_LINES_LNOTAB, table, 0, 2), 10);
}

static void a_range_without_a_line_keeps_the_count(void **state) {
    (void)state;
    const uint8_t table[] = {4, 1, 2, 128, 2, 1};
    assert_int_equal(line_at(PYTHON_LINES_RANGES, table, sizeof table, 2), 11);
    assert_int_equal(line_at(PYTHON_LINES_RANGES, table, sizeof table, 4), 0);
    assert_int_equal(line_at(PYTHON_LINES_RANGES, table, sizeof table, 6), 12);
    assert_int_equal(line_at(PYTHON_LINES_RANGES, table, sizeof table, 8), 0);
}

static void each_kind_of_location_gives_its_line(void **state) {
    (void)state;
    /* Same line; two lines on; no location; 64 lines on in the long form; one line back without columns. */
    const uint8_t table[] = {0x80, 0, 0xe0, 0, 0, 0xf8, 0xf0, 0x40, 2, 0, 1, 1, 0xe8, 3};
    const int lines[] = {10, 12, 0, 76, 75, 0};
    for (uint32_t unit = 0; unit < COUNT_OF(lines); unit++)
        assert_int_equal(line_at(PYTHON_LINES_LOCATIONS, table, sizeof table, 2 * unit), lines[unit]);
}

static void a_table_cut_inside_a_number_gives_no_line(void **state) {
    (void)state;
    assert_int_equal(line_at(PYTHON_LINES_LOCATIONS, (uint8_t[]){0xe8, 0x42}, 2, 0), 0);
}

static void assert_text(const void *characters, size_t count, size_t width, const char *expected) {
    for (int minor = PYTHON_OLDEST_MINOR; minor <= PYTHON_NEWEST_MINOR; minor++) {
        AUTO_FREE struct fake_python *fake = fake_python_new(minor);
        char text[PYTHON_TEXT_SIZE];
        assert_true(python_text_read(&fake->reader, &fake->layout,
                                     fake_string(fake, characters, count, width), text));
        assert_string_equal(text, expected);
    }
}

static void strings_of_each_width_become_utf8(void **state) {
    (void)state;
    assert_text("step", 4, 1, "step");
    assert_text("\xe9", 1, 1, "é");
    assert_text((uint16_t[]){0x8bad, 'a'}, 2, 2, "训a");
    assert_text((uint32_t[]){0x1f680}, 1, 4, "🚀");
}

static void what_utf8_cannot_hold_is_replaced(void **state) {
    (void)state;
    assert_text((uint32_t[]){0xd800, 0, 0x110000, 0xdcff}, 4, 4, "\ufffd\ufffd\ufffd\ufffd");
}

static void escaped_bytes_that_form_utf8_are_restored(void **state) {
    (void)state;
    assert_text((uint16_t[]){0xdcc3, 0xdca9, 0xdcc3, 'x'}, 4, 2, "é\ufffdx");
}

static void a_long_string_is_cut(void **state) {
    (void)state;
    char letters[PYTHON_MAX_TEXT_LENGTH + 2] = {0};
    memset(letters, 'a', sizeof letters - 1);
    assert_text(letters, sizeof letters - 1, 1, letters + 1);
}

static void repair_keeps_only_valid_utf8(void **state) {
    (void)state;
    char text[] = "é\xc0\x80\xed\xa0\x80 \xe8\xae";
    python_text_repair(text);
    assert_string_equal(text, "é????? ??");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lnotab_steps_both_ways_and_its_last_line_has_no_end),
        cmocka_unit_test(a_range_without_a_line_keeps_the_count),
        cmocka_unit_test(each_kind_of_location_gives_its_line),
        cmocka_unit_test(a_table_cut_inside_a_number_gives_no_line),
        cmocka_unit_test(strings_of_each_width_become_utf8),
        cmocka_unit_test(what_utf8_cannot_hold_is_replaced),
        cmocka_unit_test(escaped_bytes_that_form_utf8_are_restored),
        cmocka_unit_test(a_long_string_is_cut),
        cmocka_unit_test(repair_keeps_only_valid_utf8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
