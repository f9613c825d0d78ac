/* Feeds the reader of the source `steps` through its ring, and the symbol search with odd names. */

#include "../../unit/capture/unit.h"
#include "base/cleanup.h"
#include "record/probe_rows.h"
#include "record/steps/symbols.h"

#include <sys/mman.h>

#define TICK_NS 2000000

struct rig {
    char folder[64];
    struct spool *spool;
    struct target_settings settings;
    struct target target;
    struct probe_rows rows;
};

static int set_up(void **state) {
    struct rig *rig = *state = must_calloc(1, sizeof *rig);
    struct error err;
    assert_non_null(mkdtemp(strcpy(rig->folder, P_tmpdir "/gputap-test-XXXXXX")));
    AUTO_FREE char *path = must_format("%s/profile", rig->folder);
    assert_non_null(rig->spool = spool_create_import(path, &err));
    rig->settings.by_steps = true;
    rig->target = (struct target){.settings = &rig->settings,
                                  .stream = spool_open_stream(rig->spool, 0, &err),
                                  .info_lock = PTHREAD_MUTEX_INITIALIZER};
    assert_int_equal(process_open(&rig->target.process, getpid(), &err), 0);
    assert_int_equal(process_open_memory(&rig->target.process, &err), 0);
    return 0;
}

static int tear_down(void **state) {
    struct rig *rig = *state;
    spool_discard(rig->spool);
    rmdir(rig->folder);
    process_close(&rig->target.process);
    intern_free(&rig->target.named_threads);
    free(rig->target.steps.items);
    free(rig);
    return 0;
}

static void begin_capture(struct rig *rig) {
    struct session *session = mmap(NULL, sizeof *session, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    session->orders.wanted[PROBE_SOURCE_STEPS] = true;
    rig->target.steps.count = 0;
    rig->rows = (struct probe_rows){.target = &rig->target, .session = session};
    probe_rows_open(&rig->rows);
}

static void send(struct rig *rig, struct step_record record) {
    assert_true(ring_write(RING_OF(rig->rows.session->steps.ring), &record));
    probe_rows_drain(&rig->rows);
}

static void end_capture(struct rig *rig) {
    probe_rows_close(&rig->rows);
    munmap(rig->rows.session, sizeof *rig->rows.session);
}

/* Each letter is a call of one tick: data, forward, backward, a framework's end, or an optimizer's digit. */
static void send_call(struct rig *rig, char letter, int64_t tick) {
    enum step_role role = letter == 'd'   ? ROLE_DATA
                          : letter == 'f' ? ROLE_FORWARD
                          : letter == 'b' ? ROLE_BACKWARD
                          : letter == 'e' ? ROLE_ITERATION
                                          : ROLE_OPTIMIZER;
    struct step_record record = {
        .time_ns = tick * TICK_NS, .subject = letter, .inner_tid = getpid(), .role = role};
    send(rig, record);
    record.event = STEP_LEAVE;
    record.time_ns += TICK_NS;
    send(rig, record);
}

static void wherever_the_attach_falls_the_steps_are_the_whole_iterations(void **state) {
    static const char *const loops[] = {"dfb1",  "fb1",     "dfbdfbdfb1", "ddfb1",
                                        "dfb12", "dfb1fb2", "fb123",      "dfbdfb1e"};
    struct rig *rig = *state;
    for (size_t i = 0; i < COUNT_OF(loops); i++) {
        int64_t length = (int64_t)strlen(loops[i]);
        for (int64_t attach = 0; attach < length; attach++) {
            begin_capture(rig);
            for (int64_t at = attach; at < 5 * length - 1; at++)
                send_call(rig, loops[i][at % length], 1 + at);
            end_capture(rig);
            int64_t first = attach > 0;
            assert_int_equal(rig->target.steps.count, 4 - first);
            LIST_EACH (step, &rig->target.steps) {
                assert_int_equal(step->start_ns, (1 + length * first++) * TICK_NS);
                assert_int_equal(step->end_ns - step->start_ns, length * TICK_NS);
            }
        }
    }
}

static void a_step_does_not_span_lost_records(void **state) {
    struct rig *rig = *state;
    begin_capture(rig);
    for (int64_t at = 0; at < 21; at++) {
        if (at == 9)
            send(rig, (struct step_record){
                          .event = STEP_LOSS_UNKNOWN, .time_ns = 1, .inner_tid = getpid(), .follows_gap = 1});
        if (at != 8)
            send_call(rig, "fb1"[at % 3], 1 + at);
    }
    end_capture(rig);
    assert_int_equal(rig->target.steps.count, 6);
    LIST_EACH (step, &rig->target.steps)
        assert_int_equal(step->end_ns - step->start_ns, 3 * TICK_NS);
}

static void any_records_give_steps_in_order(void **state) {
    struct rig *rig = *state;
    unsigned seed = 1;
    size_t steps = 0;
    for (int round = 0; round < 60; round++) {
        rig->settings.step_at = round % 3 ? NULL : "module:function";
        begin_capture(rig);
        rig->rows.session->steps.has_optimizer = round % 2;
        for (int64_t i = 1, now_ns = 1; i < 2000; i++) {
            now_ns += rand_r(&seed) % TICK_NS - TICK_NS / 20;
            unsigned lowest_role = round % 5 ? 0 : ROLE_REQUEST;
            send(rig, (struct step_record){
                          .time_ns = now_ns,
                          .subject = rand_r(&seed) % 3,
                          .loss = 1.0 / (rand_r(&seed) % 3),
                          .inner_tid = getpid() + rand_r(&seed) % (round == 1 ? 100 : 2),
                          .entry_point = rand_r(&seed) % 2 * rand_r(&seed),
                          .batch_size = rand_r(&seed),
                          .event = rand_r(&seed) % (i % 3 ? STEP_RAISE : STEP_EVENT_COUNT + 1),
                          .role = lowest_role + rand_r(&seed) % (ROLE_COUNT + 1 - lowest_role),
                          .batch_holds = rand_r(&seed),
                          .follows_gap = rand_r(&seed) % 500 == 0,
                      });
        }
        end_capture(rig);
        int64_t last_end_ns = 0;
        LIST_EACH (step, &rig->target.steps) {
            assert_true(last_end_ns <= step->start_ns && step->start_ns > 0 && step->start_ns < step->end_ns);
            last_end_ns = step->end_ns;
            steps++;
        }
    }
    assert_true(steps > 1000);
}

/* Searches a table in this process's memory, whose one function at address 1 has the name. */
static size_t count_matches(struct rig *rig, const char *symbol, const char *wanted) {
    Elf64_Sym table = {.st_info = STT_FUNC, .st_shndx = 1, .st_value = 1};
    struct binary binary = {
        .fd = -1,
        .image.process = &rig->target.process,
        .symbols = {.symbols = (uintptr_t)&table, .count = 1, .strings = (uintptr_t)symbol}};
    AUTO(symbol_search_free) struct symbol_search search;
    symbol_search_start(&search, &rig->target.process, wanted);
    symbol_search_binary(&search, &binary);
    return search.count;
}

static void a_symbol_is_found_by_the_ways_that_people_write_it(void **state) {
    static const struct {
        const char *symbol, *wanted;
        size_t matches;
    } cases[] = {
        {"_ZN2ns5Model4stepEi", "ns::Model::step(int)", 1},
        {"_ZN2ns5Model4stepEi", "step", 1},
        {"_ZN2ns5Model4stepEi", "odel::step", 0},
        {"_ZN2ns5Model4stepEi", "Model", 0},
        {"_ZN2ns5Model4stepEi.isra.0", "Model::step", 1},
        {"_ZN2ns5Model4stepEi.cold", "Model::step", 0},
        {"_ZThn8_N2ns5Model4stepEi", "Model::step", 0},
        {"_Z4stepIfEvT_", "step", 1},
        {"_Z4stepB5cxx11v", "step", 1},
        {"_ZN12_GLOBAL__N_14stepEv", "step", 1},
        {"_ZN5ModelclEv", "Model::operator()", 1},
        {"_ZZ4stepvENKUlvE_clEv", "step", 0},
        {"_Z3runPFv4stepE", "step", 0},
        {"_ZN4stepIiE3runEv", "step", 0},
        {"step@@VERSION_1", "step", 1},
        {"step_all", "step", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (count_matches(*state, cases[i].symbol, cases[i].wanted) != cases[i].matches)
            fail_msg("%s for %s", cases[i].symbol, cases[i].wanted);
    unsigned seed = 1;
    for (size_t round = 0; round < 1000; round++) {
        AUTO_FREE char *symbol = must_strdup(cases[round % COUNT_OF(cases)].symbol);
        AUTO_FREE char *wanted = must_strdup(cases[round % COUNT_OF(cases)].wanted);
        symbol[rand_r(&seed) % strlen(symbol)] = "_Z919N<(E"[rand_r(&seed) % 9];
        wanted[rand_r(&seed) % strlen(wanted)] = "<>():[ ."[rand_r(&seed) % 8];
        count_matches(*state, symbol, wanted);
        assert_int_equal(count_matches(*state, symbol, symbol), !strchr(symbol, '@'));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wherever_the_attach_falls_the_steps_are_the_whole_iterations),
        cmocka_unit_test(a_step_does_not_span_lost_records),
        cmocka_unit_test(any_records_give_steps_in_order),
        cmocka_unit_test(a_symbol_is_found_by_the_ways_that_people_write_it),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
