#include "base/cleanup.h"
#include "base/text.h"
#include "cli/cli.h"
#include "record/checkup.h"

static void print_check(const struct check *check) {
    bool colour = cli_wants_colour(STDOUT_FILENO);
    AUTO_FREE char *detail = text_printable(check->detail);
    printf("%s%-4s%s %-11s %s\n",
           !colour     ? ""
           : check->ok ? "\033[32m"
                       : "\033[31m",
           check->ok ? "yes" : "no", colour ? "\033[0m" : "", check->subject, detail);
}

static int examine(const pid_list *pids) {
    AUTO(checkup_free) check_list checks = {0};
    struct error err;
    if (pids->count > 1)
        return cli_usage_error(&doctor_command, "name one process at a time");
    if (process_check_namespace(&err) < 0)
        return cli_fail(&err);
    if (!pids->count)
        checkup_node(&checks);
    else if (checkup_process(pids->items[0], &checks, &err) < 0)
        return cli_fail(&err);
    LIST_EACH (check, &checks)
        print_check(check);
    return EXIT_SUCCESS;
}

static int run(int argc, char **argv) {
    static const struct option options[] = {
        {"pid", required_argument, NULL, 'p'}, {"help", no_argument, NULL, 'h'}, {0}};
    pid_list pids = {0};
    struct error err;
    int parsed = 0;
    while (parsed == 0 && cli_next_option(&doctor_command, argc, argv, ":hp:", options) == 'p')
        parsed = cli_parse_pids(optarg, &pids, &err);
    if (parsed == 0 && optind < argc)
        parsed = error_set(&err, "'%s' is not expected: give a pid with -p", argv[optind]);
    int status = parsed < 0 ? cli_usage_error(&doctor_command, "%s", err.message) : examine(&pids);
    free(pids.items);
    return status;
}

const struct subcommand doctor_command = {
    "doctor",
    "say which sources will work here, and the fix for each that will not",
    "Usage: gputap doctor [-p PID]\n\n"
    "Says which sources will work on this node, or for one process, and the fix for each that will not.\n"
    "It only looks: no process is touched.\n",
    run,
};
