#include "cli/cli.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct subcommand *const subcommands[] = {&ps_command,
                                                       &doctor_command,
                                                       &record_command,
                                                       &watch_command,
                                                       &import_command,
                                                       &report_command,
                                                       &compare_command,
                                                       &view_command,
                                                       &query_command,
                                                       &export_command,
                                                       &explain_command,
                                                       &mcp_command,
                                                       &tool_task_command,
                                                       &server_command,
                                                       &agent_command,
                                                       &token_command,
                                                       &sql_task_command,
                                                       &import_task_command,
                                                       &inventory_task_command,
                                                       &recorder_task_command,
                                                       &self_test_job_command,
                                                       &watch_task_command};

static void print_help(FILE *out) {
    fputs("gputap profiles an AI job that is already running, with no code change or restart.\n\n"
          "Usage: gputap COMMAND [OPTIONS]\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        if (subcommands[i]->summary)
            fprintf(out, "  %-8s %s\n", subcommands[i]->name, subcommands[i]->summary);
    fputs("\nStart with:    gputap ps\n"
          "               gputap record -p PID -o prof\n"
          "               gputap view prof\n"
          "With a trace:  gputap report trace.json.gz\n\n"
          "`gputap COMMAND --help` explains each; `gputap --version` prints the version.\n",
          out);
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    const char *word = argv[1];
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        if (strcmp(word, subcommands[i]->name) == 0)
            return subcommands[i]->run(argc - 1, argv + 1);
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0)
        print_help(stdout);
    else if (strcmp(word, "--version") == 0)
        puts("gputap " GPUTAP_VERSION);
    else
        return cli_usage_error(NULL, "there is no command '%s'", word);
    return EXIT_SUCCESS;
}

/* Else a job's memory could be opened as standard error, and be written to. Writes to these fail, and a
 * command does not inherit them. */
static void occupy_closed_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) != fd)
            exit(EXIT_FAILURE);
}

int main(int argc, char **argv) {
    occupy_closed_streams();
    int status = dispatch(argc, argv);
    if (status != EXIT_SUCCESS || (fflush(stdout) == 0 && !ferror(stdout)))
        return status;
    struct error err;
    error_from_errno(&err, "cannot write to standard output");
    return cli_fail(&err);
}
