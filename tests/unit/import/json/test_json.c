#include "base/cleanup.h"
#include "digest_sink.h"
#include "fuzz_json.h"
#include "import/chrome/chrome.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define PICK(array) (array)[random() % COUNT_OF(array)]

static void add(struct json_buffer *buffer, const char *text) {
    json_buffer_add(buffer, text, strlen(text));
}

static void add_space(struct json_buffer *buffer) {
    static const char *const spaces[] = {"", "", "", " ", "\n  ", "\r\n\t"};
    add(buffer, PICK(spaces));
}

static void add_string(struct json_buffer *buffer) {
    static const char *const pieces[] = {
        "a",       "ph", "0123456789abcdef", "\\\"", "\\\\", "\\n", "\\/", "é", "€",
        "\\u00e9", "𝄞",  "\\ud834\\udd1e",   "{",    "}",    "]",   ", ",  ":"};
    add(buffer, "\"");
    for (long count = random() % 8; count; count--)
        add(buffer, PICK(pieces));
    add(buffer, "\"");
}

static void add_value(struct json_buffer *buffer, int levels, bool may_be_scalar) {
    static const char *const words[] = {
        "0", "-0", "7", "-12.50", "1e5", "2.5E-3", "1e+2", "true", "false", "null", "18446744073709551615"};
    long kind = !levels ? 2 + random() % 2 : random() % (may_be_scalar ? 4 : 2);
    add_space(buffer);
    if (kind == 2)
        add_string(buffer);
    else
        add(buffer, kind == 3 ? PICK(words) : kind ? "[" : "{");
    for (long i = 0, count = kind < 2 ? random() % 6 : 0; i < count; i++) {
        add(buffer, i ? "," : "");
        if (!kind) {
            add_space(buffer);
            add_string(buffer);
            add_space(buffer);
            add(buffer, ":");
        }
        add_value(buffer, levels - 1, true);
    }
    add(buffer, kind == 0 ? "}" : kind == 1 ? "]" : "");
    add_space(buffer);
}

static void damage(struct json_buffer *buffer) {
    static const char bytes[] = "\"\\{}[],:. \n0e-x\xff\0";
    size_t at = random() % buffer->size;
    if (random() % 2)
        buffer->bytes[at] = bytes[random() % (sizeof bytes - 1)];
    else
        memmove(buffer->bytes + at, buffer->bytes + at + 1, buffer->size-- - at);
}

static void random_documents_read_as_jansson_reads_them(void **state) {
    (void)state;
    srandom(1);
    for (int round = 0; round < 3000; round++) {
        struct json_buffer text = {0};
        add_value(&text, 4, false);
        json_auto_t *expected = json_loads(text.bytes, JSON_DECODE_INT_AS_REAL, NULL);
        assert_non_null(expected);
        LLVMFuzzerTestOneInput((const uint8_t *)text.bytes, text.size);
        free(text.bytes);
    }
}

static void the_scan_refuses_what_jansson_refuses(void **state) {
    (void)state;
    srandom(2);
    int refused = 0;
    for (int round = 0; round < 10000; round++) {
        struct json_buffer text = {0};
        add_value(&text, 2, false);
        damage(&text);
        json_error_t error;
        json_auto_t *tree =
            json_loadb(text.bytes, text.size, JSON_DECODE_INT_AS_REAL | JSON_DECODE_ANY, &error);
        const char *end = json_scan_value(json_skip_space(text.bytes), JSON_MAX_DEPTH);
        bool is_valid = end && json_skip_space(end) == text.bytes + text.size;
        /* The grammar allows these, which jansson cannot hold. */
        bool is_beyond_jansson =
            !tree && (strstr(error.text, "overflow") || strstr(error.text, "invalid Unicode"));
        if (!is_beyond_jansson && strlen(text.bytes) == text.size)
            assert_int_equal(is_valid, tree != NULL);
        refused += !is_valid;
        free(text.bytes);
    }
    assert_in_range(refused, 5000, 9500);
}

static void numbers_are_exact_or_refused(void **state) {
    (void)state;
    static const struct {
        const char *text;
        bool fits;
        int64_t thousandths;
    } cases[] = {
        {"1712195495505582.988", true, 1712195495505582988},
        {"9223372036854775.807", true, INT64_MAX},
        {"9223372036854775.8075", false, 0},
        {"-9223372036854775.808", true, INT64_MIN},
        {"0.0005", true, 1},
        {"0.000499999999999999999999", true, 0},
        {"-0.0005", true, -1},
        {"1.5e3", true, 1500000},
        {"25E-4", true, 3},
        {"0e999999999999999999999", true, 0},
        {"1e999999999999999999999", false, 0},
        {"1e-999999999999999999999", true, 0},
        {"\" +.5 \"", true, 500},
        {"\"1,5\"", false, 0},
        {"\"\"", false, 0},
        {"\"1e\"", false, 0},
        {"true", false, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t value = 0;
        struct json_text text = {cases[i].text, strlen(cases[i].text)};
        assert_int_equal(json_text_scaled(text, 3, &value), cases[i].fits);
        assert_int_equal(value, cases[i].thousandths);
    }
    uint64_t id = 0;
    assert_true(json_text_uint64((struct json_text){"18446744073709551615", 20}, &id) && id == UINT64_MAX);
    assert_false(json_text_uint64((struct json_text){"18446744073709551616", 20}, &id));
    assert_false(json_text_uint64((struct json_text){"-1", 2}, &id));
}

#define EVENT_COUNT 40

/* Every other event is a kernel. The rest hold what could mislead a skim or a cut. */
static struct json_buffer make_trace(void) {
    static const char *const traps[] = {
        "\"name\": \"}{\", \"args\": {\"id\": %d}",
        "\"name\": \"a\", \"args\": {\"x\": [{\"ph\": 1}, {\"ph\": \"X\", \"ts\": %d}]}",
        "\"name\": \"a\", \"args\": {\"seat number\": %d}",
        "\"name\": \"\\\"ts\\\": %d\"",
        "\"name\": \"a\", \"ts\": %d",
        "\"id\": %d, \"name\": \"a\\nb\"",
        "\"name\": \"a\", \"args\": {\"relation\": \"%d x\", \"External id\": 1.5}",
    };
    struct json_buffer text = {0};
    add(&text, "{\"traceEvents\": [");
    for (int i = 0; i < EVENT_COUNT; i++) {
        const char *trap = PICK(traps), *slot = strstr(trap, "%d");
        AUTO_FREE char *rest = i % 2 ? must_format("\"cat\": \"kernel\", \"args\": {\"correlation\": %d}", i)
                                     : must_format("%.*s%d%s", (int)(slot - trap), trap, i, slot + 2);
        long whole = random(), fraction = random() % 100000;
        AUTO_FREE char *event = must_format("%s{\"ph\": \"X\", \"ts\": %ld.%ld, \"dur\": %d, %s}",
                                            i ? ",\n" : "", whole, fraction, i, rest);
        add(&text, event);
    }
    add(&text, "]}");
    return text;
}

static void a_trace_reads_the_same_in_any_blocks_however_damaged(void **state) {
    (void)state;
    srandom(3);
    for (int round = 0; round < 300; round++) {
        struct json_buffer text = make_trace();
        struct import import = {0};
        struct error err;
        struct memory memory = {text.bytes, text.size};
        assert_int_equal(chrome_read(&import, source_of(&memory, 1 + round), &err), 0);
        assert_int_equal(import.sink.gpu_events, EVENT_COUNT / 2);
        assert_int_equal(import.warnings, 0);
        digest_finish(&import);
        for (int wounds = 0; wounds < 3; wounds++, damage(&text))
            LLVMFuzzerTestOneInput((const uint8_t *)text.bytes, text.size);
        free(text.bytes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_documents_read_as_jansson_reads_them),
        cmocka_unit_test(the_scan_refuses_what_jansson_refuses),
        cmocka_unit_test(numbers_are_exact_or_refused),
        cmocka_unit_test(a_trace_reads_the_same_in_any_blocks_however_damaged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
