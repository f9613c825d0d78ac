#include "cli/tool_options.h"

#include <string.h>

void cli_check_folder(const struct subcommand *command, const char *path) {
    AUTO_CLOSEDIR DIR *folder = opendir(path);
    if (!folder)
        exit(cli_usage_error(command, "cannot use the folder %s: %s", path, strerror(errno)));
}

bool cli_take_tool_option(const struct subcommand *command, struct toolbox *toolbox, int option,
                          const char *text) {
    if (option == 'S') {
        const char **root = toolbox->grants.source_roots;
        if (root[MAX_SOURCE_ROOTS - 1])
            exit(cli_usage_error(command, "name at most %d source roots", MAX_SOURCE_ROOTS));
        cli_check_folder(command, text);
        while (*root)
            root++;
        *root = text;
    } else if (option == 'R') {
        toolbox->page_bytes = cli_parse_bytes(command, text);
        if (toolbox->page_bytes < 1 << 10 || toolbox->page_bytes > 1 << 20)
            exit(cli_usage_error(command, "--reply-bytes takes a size from 1K to 1M"));
    }
    return option == 'S' || option == 'R';
}
