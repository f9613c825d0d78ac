#include "fleet/agent/agent.h"

#include "cli/cli.h"
#include "fleet/order.h"
#include "serve/child.h"

#include <string.h>

#define USUAL_DISK_BYTES (INT64_C(16) << 30)

enum {
    SERVER = 256,
    INSTANCE,
    TOKEN,
    TOKEN_FILE,
    CA_FILE,
    PLAIN_HTTP,
    STATE,
    KUBERNETES,
    DCGM_URL,
    MAX_DISK
};

static void read_options(int argc, char **argv, struct agent_options *agent) {
    static const struct option options[] = {
        {"server", required_argument, NULL, SERVER},
        {"instance-id", required_argument, NULL, INSTANCE},
        /* Else it would be short for the next, and the error would print the token. */
        {"token", optional_argument, NULL, TOKEN},
        {"token-file", required_argument, NULL, TOKEN_FILE},
        {"ca-file", required_argument, NULL, CA_FILE},
        {"allow-plain-http", no_argument, NULL, PLAIN_HTTP},
        {"state", required_argument, NULL, STATE},
        {"kubernetes-token-file", required_argument, NULL, KUBERNETES},
        {"dcgm-url", required_argument, NULL, DCGM_URL},
        {"max-disk", required_argument, NULL, MAX_DISK},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = cli_next_option(&agent_command, argc, argv, ":h", options)) != -1;) {
        agent->link.server = option == SERVER ? optarg : agent->link.server;
        agent->link.token_file = option == TOKEN_FILE ? optarg : agent->link.token_file;
        agent->link.ca_file = option == CA_FILE ? optarg : agent->link.ca_file;
        agent->link.allows_plain_http |= option == PLAIN_HTTP;
        agent->instance = option == INSTANCE ? optarg : agent->instance;
        agent->state_path = option == STATE ? optarg : agent->state_path;
        agent->kubernetes_token_file = option == KUBERNETES ? optarg : agent->kubernetes_token_file;
        agent->dcgm_url = option == DCGM_URL ? optarg : agent->dcgm_url;
        if (option == MAX_DISK)
            agent->max_disk_bytes = cli_parse_bytes(&agent_command, optarg);
        if (option == TOKEN)
            exit(cli_usage_error(&agent_command, "all users can read a command line, so give the token by "
                                                 "--token-file or $" TOKEN_VARIABLE));
    }
}

static int parse_options(int argc, char **argv, struct agent_options *agent, struct error *err) {
    read_options(argc, argv, agent);
    if (optind < argc)
        return error_set(err, "'%s' is not expected: give the server's URL with --server", argv[optind]);
    if (!agent->link.server)
        return error_set(err, "say where the server is with --server URL");
    if (!instance_id_is_valid(agent->instance))
        return error_set(err,
                         "'%s' cannot name a node; give --instance-id up to 253 letters, digits, dots, "
                         "dashes and underscores",
                         agent->instance);
    if (agent->link.token_file && agent->kubernetes_token_file)
        return error_set(err, "give either --token-file or --kubernetes-token-file");
    if (!agent->state_path || !*agent->state_path)
        return error_set(err, "say where the agent may write with --state DIR");
    return cli_check_dcgm_url(agent->dcgm_url, err);
}

static char *find_usual_state(void) {
    if (geteuid() == 0)
        return must_strdup("/var/lib/gputap-agent");
    const char *home = getenv("HOME");
    return home ? must_format("%s/.local/state/gputap-agent", home) : NULL;
}

static int run(int argc, char **argv) {
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    AUTO_FREE char *usual_state = find_usual_state();
    struct agent_options agent = {
        .instance = host, .host = host, .state_path = usual_state, .max_disk_bytes = USUAL_DISK_BYTES};
    struct error err;
    if (parse_options(argc, argv, &agent, &err) < 0)
        return cli_usage_error(&agent_command, "%s", err.message);
    return agent_run(&agent, &err) < 0 ? cli_fail(&err) : EXIT_SUCCESS;
}

static int run_inventory(int argc, char **argv) {
    if (argc != 2)
        return cli_usage_error(NULL, INVENTORY_TASK " is only for `gputap agent` to run");
    child_begin();
    struct error err;
    return inventory_task(strcmp(argv[1], "processes") == 0, stdout, &err) < 0 ? cli_fail(&err)
                                                                               : EXIT_SUCCESS;
}

static int run_recorder(int argc, char **argv) {
    (void)argc, (void)argv;
    return recorder_task();
}

const struct subcommand agent_command = {
    "agent",
    "let a server record the jobs on this node",
    "Usage: gputap agent --server URL [OPTIONS]\n\n"
    "Connects to a `gputap server`, lists this node's processes for it, and records those that it asks for.\n"
    "It opens no port. Its token comes from `gputap token create --role agent --name ID`.\n\n"
    "      --server URL                  such as https://gputap.example.com:7470\n"
    "      --instance-id ID              the node's name, and its token's (default: the host name)\n"
    "      --token-file FILE             where the token is (default: in $" TOKEN_VARIABLE ")\n"
    "      --kubernetes-token-file FILE  log in with a pod's service-account token instead\n"
    "      --ca-file FILE                the authority of the server's certificate (default: the system's)\n"
    "      --allow-plain-http            allow an http URL that is not on loopback\n"
    "      --state DIR                   where a capture stays until the server has it (default:\n"
    "                                    /var/lib/gputap-agent, or ~/.local/state/gputap-agent if not root)\n"
    "      --max-disk SIZE               how much a capture may write there (default: 16G)\n"
    "      --dcgm-url URL                a dcgm-exporter to read metrics from too\n",
    run,
};
const struct subcommand inventory_task_command = {INVENTORY_TASK, .run = run_inventory};
const struct subcommand recorder_task_command = {RECORDER_TASK, .run = run_recorder};
