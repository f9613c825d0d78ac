#include "cli/inputs.h"

#include "base/cleanup.h"
#include "base/environment.h"
#include "cli/cli.h"
#include "cli/progress.h"
#include "store/folder.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

static char *scratch_path;

static void remove_scratch(void) {
    char *name = strrchr(scratch_path, '/');
    *name++ = '\0';
    AUTO_CLOSE int parent = open(*scratch_path ? scratch_path : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    folder_remove(parent, name);
}

/* The folder may hold gigabytes, so a second process removes it if this one is killed. */
static void start_janitor(void) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    if (fork() != 0) {
        close(ends[0]);
        return;
    }
    setsid();
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    close(ends[1]);
    char byte;
    if (read(ends[0], &byte, 1) == 0)
        remove_scratch();
    _exit(EXIT_SUCCESS);
}

const char *cli_scratch(struct error *err) {
    if (scratch_path)
        return scratch_path;
    const char *parent = environment_value("TMPDIR") ?: P_tmpdir;
    char *path = must_format("%s/gputap-XXXXXX", parent);
    if (!mkdtemp(path)) {
        error_set(err, "cannot make a temporary folder in %s: %s; set TMPDIR to a folder where you can write",
                  parent, strerror(errno));
        free(path);
        return NULL;
    }
    scratch_path = path;
    start_janitor();
    atexit(remove_scratch);
    return scratch_path;
}

/* Each import after the first gets a folder of its own. The path holds until the next call. */
static const char *make_import_folder(struct error *err) {
    static char *path;
    static size_t imports;
    const char *scratch = cli_scratch(err);
    if (!scratch || !imports++)
        return scratch;
    free(path);
    path = must_format("%s/import-XXXXXX", scratch_path);
    if (mkdtemp(path))
        return path;
    error_set(err, "cannot write to %s: %s; set TMPDIR to a folder with more room", scratch_path,
              strerror(errno));
    return NULL;
}

struct profile *cli_open_inputs(char *const *paths, size_t count, struct import_options options,
                                struct error *err) {
    options.scratch = make_import_folder;
    options.progress = cli_terminal_width(STDERR_FILENO) ? progress_show_import : NULL;
    struct profile *profile = import_open(paths, count, &options, err);
    progress_clear();
    return profile;
}

void cli_print_warnings(const struct profile *profile) {
    LIST_EACH (warning, &profile_manifest(profile)->warnings)
        cli_warn(*warning);
}
