/* Takes any bytes from a file to its report. Which parser it exercises depends on the seeds. */

#include "../store/fuzz_output.h"
#include "base/cleanup.h"
#include "import/import.h"
#include "report/report.h"
#include "store/folder.h"

#include <fcntl.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char folder[] = "/dev/shm/gputap-fuzz-XXXXXX";
static int dir_fd = -1;

static void remove_folder(void) {
    folder_remove(dir_fd, "trace");
    rmdir(folder);
}

static const char *give_folder(struct error *err) {
    (void)err;
    return folder;
}

static void check_report(struct profile *profile, bool json) {
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    struct error err;
    /* What was imported must always give a report. */
    if (report_print_profile(profile, &(struct report_options){.json = json}, out, &err) < 0)
        abort();
    fclose(out);
    fuzz_check_output(text, json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (dir_fd < 0) {
        if (!mkdtemp(folder))
            abort();
        dir_fd = open(folder, O_RDONLY | O_DIRECTORY);
        atexit(remove_folder);
    }
    if (folder_write(dir_fd, "trace", O_TRUNC, data, size) < 0)
        abort();
    AUTO_FREE char *path = must_format("%s/trace", folder);
    struct error err = {0};
    struct profile *profile = import_open(&path, 1, &(struct import_options){.scratch = give_folder}, &err);
    if (profile) {
        check_report(profile, false);
        check_report(profile, true);
    } else if (!*err.message) {
        abort();
    }
    profile_close(profile);
    folder_remove(dir_fd, "profile" UNFINISHED_SUFFIX);
    return 0;
}
