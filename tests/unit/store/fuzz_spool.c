#include "fuzz_spool.h"

#include "base/cleanup.h"
#include "fuzz_output.h"
#include "report/report.h"
#include "store/folder.h"
#include "store/manifest_file.h"

#include <fcntl.h>
#include <string.h>

static char folder[] = P_tmpdir "/gputap-fuzz-XXXXXX";
static int dir_fd = -1;

static void remove_folder(void) {
    folder_remove(dir_fd, SPOOL_FOLDER);
    folder_remove(dir_fd, MANIFEST_FILE);
    rmdir(folder);
}

static void write_next_file(const char *path, const uint8_t **data, const uint8_t *end) {
    const uint8_t *cut = memmem(*data, end - *data, FUZZ_SEPARATOR, strlen(FUZZ_SEPARATOR));
    /* A new file, because some file systems sync one that is written over. */
    folder_remove(dir_fd, path);
    if (folder_write(dir_fd, path, O_TRUNC, *data, (cut ? cut : end) - *data) < 0)
        abort();
    *data = cut ? cut + strlen(FUZZ_SEPARATOR) : end;
}

static void check_report(bool json) {
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    struct error err = {0};
    int status = report_print(folder, &(struct report_options){.json = json}, out, &err);
    fclose(out);
    fuzz_check_output(status < 0 ? err.message : text, json && status == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (dir_fd < 0) {
        if (!mkdtemp(folder))
            abort();
        dir_fd = open(folder, O_RDONLY | O_DIRECTORY);
        atexit(remove_folder);
    }
    const uint8_t *end = data + size;
    write_next_file(MANIFEST_FILE, &data, end);
    if (folder_file_size(dir_fd, MANIFEST_FILE) == 0) {
        folder_remove(dir_fd, MANIFEST_FILE);
        manifest_save(dir_fd, &(struct manifest){0}, PROFILE_RECORDING, &(struct error){0});
    }
    for (enum table_id table = 0; table < FIRST_SUMMARY_TABLE; table++)
        write_next_file(
            folder_path(SPOOL_FOLDER "/0/%s%s", schema[table].name, table == TABLE_NAMES ? "" : ".0").text,
            &data, end);
    check_report(false);
    check_report(true);
    return 0;
}
