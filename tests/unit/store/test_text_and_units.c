#include "base/text.h"
#include "base/units.h"
#include "capture.h"

static void assert_text(char *actual, const char *expected) {
    assert_string_equal(actual, expected);
    free(actual);
}

static void invalid_bytes_are_replaced(void **state) {
    (void)state;
    assert_text(text_valid_utf8("é\n😀"), "é\n😀");
    assert_text(text_valid_utf8("overlong \xc0\xaf surrogate \xed\xa0\x80 torn \xe6\xa8"),
                "overlong �� surrogate ��� torn ��");
}

static void controls_are_spelled_out(void **state) {
    (void)state;
    assert_text(text_printable("\033[1m\n\xc2\x9b\xe2\x80\xa8"), "\\x1b[1m\\n\\x9b\\u2028");
}

static void cuts_count_columns(void **state) {
    (void)state;
    assert_text(text_fit("abcdefgh", 8, TEXT_CUT_END), "abcdefgh");
    assert_text(text_fit("abcdefgh", 5, TEXT_CUT_END), "abcd…");
    assert_text(text_fit("abcdefgh", 5, TEXT_CUT_MIDDLE), "ab…gh");
    assert_text(text_fit("abcdefgh", 5, TEXT_CUT_START), "…efgh");
    assert_text(text_fit("模型训练", 6, TEXT_CUT_END), "模型…");
}

static void units_keep_three_digits(void **state) {
    (void)state;
    assert_string_equal(units_duration(999).text, "999 ns");
    assert_string_equal(units_duration(9996).text, "10.0 µs");
    assert_string_equal(units_duration(999600).text, "1.00 ms");
    assert_string_equal(units_duration(INT64_C(-90000000000)).text, "-1.50 min");
    assert_string_equal(units_bytes(1536).text, "1.50 KiB");
    assert_string_equal(units_count(-123456).text, "-123,456");
}

static void only_none_and_all_are_round_percentages(void **state) {
    (void)state;
    assert_string_equal(units_percent(0, 9).text, "0%");
    assert_string_equal(units_percent(1, 100000).text, "<0.1%");
    assert_string_equal(units_percent(99999, 100000).text, ">99.9%");
    assert_string_equal(units_percent(9, 9).text, "100%");
    assert_string_equal(units_percent(0, 0).text, "-");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(invalid_bytes_are_replaced),
        cmocka_unit_test(controls_are_spelled_out),
        cmocka_unit_test(cuts_count_columns),
        cmocka_unit_test(units_keep_three_digits),
        cmocka_unit_test(only_none_and_all_are_round_percentages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
