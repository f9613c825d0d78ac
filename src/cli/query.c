#include "cli/cli.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
static int run(int argc, char **argv) {
    return 1;
}
const struct subcommand query_command = {"query", "", "", run};
