/* What the recorder makes of an operator's record: its inputs, their FLOPs, and its time. */

#include "../../unit/capture/unit.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "record/ticks.h"
#include "record/torch/inputs.h"
#include "store/flops/formulas.h"

#include <sys/param.h>

#define TENSOR(count) torch_input_word(TORCH_INPUT_TENSOR, count, 6, 1, true)
#define INTS(count) torch_input_word(TORCH_INPUT_SCALAR_LIST, count, TORCH_SCALAR_INT, 0, false)
#define SCALAR(type) torch_input_word(TORCH_INPUT_SCALAR, 1, type, 0, false)

static const char *name_type(void *context, uint32_t type) {
    return type == 6 ? context : "\"\\\n\xff";
}

TEST(inputs_become_the_arguments_of_pytorch_s_profiler) {
    const uint64_t words[] = {
        TENSOR(2), 2, 3, 3, 1, TORCH_INPUT_OTHER, INTS(2), 1, -1, SCALAR(TORCH_SCALAR_BOOL), 1};
    AUTO_FREE char *json = inputs_format(words, COUNT_OF(words), name_type, "float");
    assert_string_equal(json,
                        "{\"Input Dims\":[[2,3],[],[],[]],"
                        "\"Input type\":[\"float\",\"\",\"ScalarList\",\"Scalar\"],"
                        "\"Input Strides\":[[3,1],[],[],[]],"
                        "\"Concrete Inputs\":[\"\",\"\",\"[1, -1]\",\"True\"],\"Input device\":\"cuda\"}");
    assert_null(inputs_format(words, 4, name_type, "float"));
}

static size_t count_every_way(const json_t *args) {
    size_t counted = 0;
    for (const struct counted_operator *op = counted_operators; op->name; op++) {
        struct arithmetic work = arithmetic_of(op, args);
        assert_true(work.is_counted ? work.flops >= 0 && work.flops < 1e18 : !work.flops);
        counted += work.is_counted;
    }
    return counted;
}

TEST(seeded_damage_to_the_words_gives_valid_json_or_none_and_no_absurd_count) {
    /* It reads as a convolution and as attention. */
    const uint64_t valid[] = {
        TENSOR(4),
        2,
        4,
        8,
        8,
        1,
        1,
        1,
        1,
        TENSOR(4),
        6,
        4,
        3,
        3,
        1,
        1,
        1,
        1,
        TENSOR(4),
        2,
        4,
        8,
        8,
        1,
        1,
        1,
        1,
        INTS(2),
        1,
        1,
        INTS(1),
        1,
        INTS(2),
        1,
        1,
        SCALAR(TORCH_SCALAR_BOOL),
        0,
        INTS(0),
        SCALAR(TORCH_SCALAR_INT),
        1,
        torch_input_word(TORCH_INPUT_TENSOR_LIST, 2, 0, 0, false),
        TENSOR(0),
        TORCH_INPUT_OTHER,
        SCALAR(TORCH_SCALAR_DOUBLE),
        0,
    };
    unsigned short seed[3] = {1, 2, 3};
    size_t refused = 0, counted = 0;
    for (size_t round = 0; round < 5000; round++) {
        uint64_t words[COUNT_OF(valid)];
        memcpy(words, valid, sizeof words);
        for (long changes = nrand48(seed) % 6; changes > 0; changes--) {
            uint64_t *word = &words[nrand48(seed) % COUNT_OF(words)];
            *word = nrand48(seed) % 4 ? *word ^ UINT64_C(1) << nrand48(seed) % 64
                                      : (uint64_t)(nrand48(seed) % 2) << 40;
        }
        AUTO_FREE char *text = inputs_format(words, COUNT_OF(words), name_type, "float");
        json_auto_t *args = text ? json_loads(text, 0, NULL) : NULL;
        assert_true(!text == !args);
        refused += !text;
        counted += count_every_way(args);
    }
    assert_true(refused > 100 && counted > 1000);
}

TEST(ticks_become_times_between_the_clock_s_own_and_keep_their_order) {
    enum { READINGS = 3 * TICK_ANCHORS, LAG = 100, OFFSET_NS = 5, SLACK_NS = 200 };
    static struct tick_clock clock;
    static int64_t ns[READINGS + 1], ticks[READINGS];
    if (!tick_clock_start(&clock)) {
        print_message("this kernel does not trust the time stamp counter\n");
        skip();
    }
    for (int64_t i = 0, last_ns = 0; i < READINGS; i++) {
        ns[i] = clock_now_ns();
        ticks[i] = clock_ticks();
        ns[i + 1] = clock_now_ns();
        if (i % 2)
            tick_clock_add_anchor(&clock);
        if (i < LAG)
            continue;
        int64_t time_ns = tick_clock_convert(&clock, ticks[i - LAG], OFFSET_NS) - OFFSET_NS;
        assert_in_range(time_ns, MAX(ns[i - LAG] - SLACK_NS, last_ns), ns[i - LAG + 1] + SLACK_NS);
        last_ns = time_ns;
    }
    assert_int_equal(tick_clock_convert(&clock, ticks[0], OFFSET_NS), 0);
    assert_int_equal(tick_clock_convert(&clock, INT64_MAX, OFFSET_NS), 0);

    /* A call that began before the oldest anchor. */
    int64_t start = ticks[0], end = ticks[READINGS - 1], slack_ns = (ns[READINGS] - ns[0]) / 100;
    tick_clock_convert_span(&clock, &start, &end, 0);
    assert_in_range(start, ns[0] - slack_ns, ns[1] + slack_ns);
    assert_in_range(end, ns[READINGS - 1] - SLACK_NS, ns[READINGS] + SLACK_NS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inputs_become_the_arguments_of_pytorch_s_profiler),
        cmocka_unit_test(seeded_damage_to_the_words_gives_valid_json_or_none_and_no_absurd_count),
        cmocka_unit_test(ticks_become_times_between_the_clock_s_own_and_keep_their_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
