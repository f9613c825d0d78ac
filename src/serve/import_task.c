#include "serve/upload.h"

#include "base/cleanup.h"
#include "store/profile_internal.h"

#include <ctype.h>
#include <string.h>

#define PATH_START "./" UPLOAD_FILES "/"

static const char *give_scratch(struct error *err) {
    (void)err;
    return UPLOAD_FILES;
}

static void tell_progress(enum import_stage stage, int64_t done_bytes, int64_t all_bytes) {
    struct import_progress progress = {stage, done_bytes, all_bytes};
    (void)!pwrite(STDOUT_FILENO, &progress, sizeof progress, 0);
}

/* The text, with each file's name in place of its path. */
static char *with_names(const char *text, const json_t *names) {
    char *result;
    size_t size;
    FILE *out = open_memstream(&result, &size);
    for (const char *path; (path = strstr(text, PATH_START));) {
        char *end = (char *)path + strlen(PATH_START);
        const json_t *name =
            isdigit((unsigned char)*end) ? json_array_get(names, strtoull(end, &end, 10)) : NULL;
        fprintf(out, "%.*s%s", (int)((name ? path : end) - text), text, name ? json_string_value(name) : "");
        text = end;
    }
    fputs(text, out);
    fclose(out);
    return result;
}

static void restore_names(char **text, const json_t *names) {
    AUTO_FREE char *old = *text;
    *text = old ? with_names(old, names) : NULL;
}

int import_task(const char *folder, const json_t *names, struct error *err) {
    if (chdir(folder) < 0)
        return error_from_errno(err, "cannot enter %s", folder);
    /* Among several files, one that is no trace is skipped with a warning, as in any folder. */
    char *input = json_array_size(names) == 1 ? PATH_START "0" : PATH_START;
    struct import_options options = {
        .scratch = give_scratch, .output = UPLOAD_PROFILE, .progress = tell_progress};
    struct profile *profile = import_open(&input, 1, &options, err);
    if (!profile) {
        AUTO_FREE char *message = with_names(err->message, names);
        return error_set(err, "%s", message);
    }
    LIST_EACH (warning, &profile->manifest.warnings)
        restore_names(warning, names);
    LIST_EACH (process, &profile->manifest.processes)
        restore_names(&process->origin_file, names);
    int status = manifest_save(profile->dir_fd, &profile->manifest, profile->state, err);
    profile_close(profile);
    return status;
}
