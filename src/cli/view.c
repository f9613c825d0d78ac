#include "base/cleanup.h"
#include "cli/cli.h"
#include "cli/inputs.h"
#include "serve/server.h"

#include <ctype.h>

static void announce(const struct server *server, void *context) {
    (void)context;
    puts(server_url(server));
    fflush(stdout);
}

static int serve(char *const *inputs, size_t count, int port, struct error *err) {
    const char *scratch = cli_scratch(err);
    if (!scratch)
        return -1;
    AUTO(library_close) struct library library;
    library_open(&library, scratch);
    struct server *server = server_open(&library, port, err);
    if (!server)
        return -1;
    struct profile *profile =
        cli_open_inputs(inputs, count, (struct import_options){.needs_parquet = true}, err);
    const struct entry *entry = library_add(&library, profile, err);
    if (entry)
        server_run(server, announce, NULL);
    server_close(server);
    return entry ? 0 : -1;
}

static int run(int argc, char **argv) {
    static const struct option options[] = {
        {"port", required_argument, NULL, 'P'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    long port = 0;
    while (cli_next_option(&view_command, argc, argv, ":h", options) != -1) {
        char *end;
        port = strtol(optarg, &end, 10);
        if (!isdigit((unsigned char)*optarg) || *end || port > UINT16_MAX)
            return cli_usage_error(&view_command, "'%s' is not a port, such as 8080", optarg);
    }
    if (optind == argc)
        return cli_usage_error(&view_command, "name a profile or a trace, as in `gputap view prof`");
    struct error err;
    return serve(argv + optind, argc - optind, (int)port, &err) < 0 ? cli_fail(&err) : EXIT_SUCCESS;
}

const struct subcommand view_command = {
    "view",
    "open a profile or a trace in a browser",
    "Usage: gputap view INPUT... [--port N]\n",
    run,
};
