#include "attach/seccomp.h"

#include "base/memory.h"
#include "unit.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define RANDOM_STEPS 24
#define STEP(code, k) ((struct sock_filter)BPF_STMT(code, k))

static unsigned short seed[3] = {4, 5, 6};

static uint32_t below(uint32_t limit) {
    return (uint32_t)nrand48(seed) % limit;
}

static struct sock_filter random_step(uint32_t steps_left) {
    static const uint16_t operations[] = {BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_AND,
                                          BPF_OR,  BPF_XOR, BPF_LSH, BPF_RSH};
    static const uint16_t comparisons[] = {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
    static const uint16_t moves[] = {BPF_MISC | BPF_TAX,
                                     BPF_MISC | BPF_TXA,
                                     BPF_ALU | BPF_NEG,
                                     BPF_LD | BPF_IMM,
                                     BPF_LDX | BPF_IMM,
                                     BPF_LD | BPF_LEN,
                                     BPF_LDX | BPF_LEN,
                                     BPF_LD | BPF_MEM,
                                     BPF_LDX | BPF_MEM,
                                     BPF_ST,
                                     BPF_STX,
                                     BPF_JMP | BPF_JA};
    uint16_t source = below(2) ? BPF_X : BPF_K, operation = operations[below(COUNT_OF(operations))];
    switch (below(6)) {
    case 0:
        return STEP(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, args) + sizeof(uint32_t) * below(4));
    case 1:
        return (struct sock_filter)BPF_JUMP(BPF_JMP | comparisons[below(4)] | source, below(4),
                                            below(steps_left < 3 ? steps_left : 3), below(2));
    case 2:
    case 3:
        return STEP(moves[below(COUNT_OF(moves))], below(2));
    default: /* X may be 0, and dividing by that kills */
        return STEP(BPF_ALU | operation | (operation == BPF_DIV ? BPF_K : source), 1 + below(31));
    }
}

/* Only getppid is judged: it fails with a number from 1 to 128 that the random steps compute. */
static size_t random_filter(struct sock_filter *program) {
    size_t length = 0;
    program[length++] = STEP(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr));
    program[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0);
    program[length++] = STEP(BPF_RET, SECCOMP_RET_ALLOW);
    program[length++] = STEP(BPF_ST, 0);
    program[length++] = STEP(BPF_ST, 1);
    for (uint32_t i = 0; i < RANDOM_STEPS; i++)
        program[length++] = random_step(RANDOM_STEPS - i);
    program[length++] = STEP(BPF_ALU | BPF_AND, 127);
    program[length++] = STEP(BPF_ALU | BPF_AND, 127); /* the last jump may skip one */
    program[length++] = STEP(BPF_ALU | BPF_ADD, SECCOMP_RET_ERRNO + 1);
    program[length++] = STEP(BPF_RET | BPF_A, 0);
    return length;
}

static int errno_from_kernel(struct sock_filter *program, size_t length, const struct seccomp_data *call) {
    pid_t child = fork();
    if (child == 0) {
        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){length, program}) < 0)
            _exit(0);
        _exit(syscall(call->nr, call->args[0], call->args[1]) < 0 ? errno : 0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WEXITSTATUS(status);
}

TEST(seeded_filters_get_the_same_verdict_as_from_the_kernel) {
    for (int round = 0; round < 300; round++) {
        struct sock_filter program[RANDOM_STEPS + 16];
        size_t length = random_filter(program);
        struct seccomp_data call = {.nr = SYS_getppid, .args = {jrand48(seed), below(4)}};
        assert_int_equal(seccomp_run_filter(program, length, &call),
                         SECCOMP_RET_ERRNO | errno_from_kernel(program, length, &call));
    }
}

TEST(a_filter_that_runs_off_its_end_kills) {
    const struct sock_filter program[] = {STEP(BPF_JMP | BPF_JA, UINT32_MAX),
                                          STEP(BPF_RET, SECCOMP_RET_ALLOW)};
    assert_int_equal(seccomp_run_filter(program, 2, &(struct seccomp_data){0}), SECCOMP_RET_KILL_PROCESS);
    assert_int_equal(seccomp_run_filter(program, 0, &(struct seccomp_data){0}), SECCOMP_RET_KILL_PROCESS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(seeded_filters_get_the_same_verdict_as_from_the_kernel),
        cmocka_unit_test(a_filter_that_runs_off_its_end_kills),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
