#include "cli/cli.h"

static int run(int argc, char **argv) {
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"help", no_argument, NULL, 'h'}, {0}};
    bool json = false;
    while (cli_next_option(&report_command, argc, argv, ":h", options) == 'j')
        json = true;
    if (argc - optind != 1)
        return cli_usage_error(&report_command, "name one profile, as in `gputap report prof`");
    return cli_print_report(argv[optind], json);
}

const struct subcommand report_command = {
    "report",
    "say where the time went in a profile",
    "Usage: gputap report [--json] PROFILE\n\n"
    "Prints the report of a profile, or of what a capture that was cut short left behind.\n\n"
    "  --json   every figure as JSON, in integer nanoseconds and bytes\n",
    run,
};
