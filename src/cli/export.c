#include "cli/cli.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
static int run(int argc, char **argv) {
    return 1;
}
const struct subcommand export_command = {"export", "", "", run};
