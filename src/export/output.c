#include "export/output.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "export/gzip.h"
#include "store/folder.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

static const char *volatile unfinished_path;

static bool is_same_file(const char *path, const struct stat *other) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == other->st_dev && status.st_ino == other->st_ino;
}

static bool lies_within(const char *name, const char *input) {
    struct stat status;
    AUTO_FREE char *path = realpath(name, NULL);
    if (!path || stat(input, &status) < 0)
        return false;
    for (char *end = strchr(path, '\0'); end && end > path; end = strrchr(path, '/')) {
        *end = '\0';
        if (is_same_file(path, &status))
            return true;
    }
    return false;
}

int output_check_input(const char *name, const char *input, struct error *err) {
    AUTO_FREE char *unfinished = folder_unfinished_path(input);
    if (strcmp(name, "-") != 0 && (lies_within(name, input) || lies_within(name, unfinished)))
        return error_set(err, "writing %s would overwrite the input %s; name another file", name, input);
    return 0;
}

static void remove_and_end(int number) {
    if (unfinished_path)
        unlink(unfinished_path);
    raise(number);
}

static void remove_on_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = remove_and_end, .sa_flags = SA_RESETHAND},
                      NULL);
    }
}

static int open_descriptor(struct output *output) {
    struct stat status;
    if (strcmp(output->name, "-") == 0 || strcmp(output->name, "/dev/stdout") == 0)
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    bool exists = stat(output->name, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return open(output->name, O_WRONLY | O_CLOEXEC);
    if (exists && access(output->name, W_OK) < 0)
        return -1;
    output->path = realpath(output->name, NULL) ?: must_strdup(output->name);
    const char *slash = strrchr(output->path, '/');
    char *temporary =
        must_format("%.*s.gputap-XXXXXX", slash ? (int)(slash + 1 - output->path) : 0, output->path);
    remove_on_signals();
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0) {
        free(temporary);
        return -1;
    }
    unfinished_path = output->temporary = temporary;
    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, exists ? status.st_mode & 0777 : 0666 & ~mask);
    return fd;
}

static int write_error(const struct output *output, struct error *err) {
    return error_set(err,
                     "cannot write %s: %s; name a file in a folder where you can write and that has room",
                     strcmp(output->name, "-") == 0 ? "to standard output" : output->name, strerror(errno));
}

int output_open(struct output *output, const char *name, bool compresses, struct error *err) {
    *output = (struct output){.name = name};
    int fd = open_descriptor(output);
    output->file = fd < 0 ? NULL : fdopen(fd, "w");
    if (!output->file)
        return write_error(output, err);
    output->stream = compresses ? gzip_open(output->file, err) : output->file;
    return output->stream ? 0 : -1;
}

int output_close(struct output *output, int status, struct error *err) {
    bool written = true;
    if (output->stream && output->stream != output->file)
        written = fclose(output->stream) == 0;
    if (output->file) {
        /* After a failed write, one more tells why. */
        if (ferror(output->file))
            putc('\n', output->file);
        written &= fflush(output->file) == 0 && !ferror(output->file);
        written = written && (status < 0 || !output->temporary || fsync(fileno(output->file)) == 0);
        written &= fclose(output->file) == 0;
    }
    if (status == 0 && (!written || (output->temporary && rename(output->temporary, output->path) < 0)))
        status = write_error(output, err);
    if (status < 0 && output->temporary)
        unlink(output->temporary);
    unfinished_path = NULL;
    free(output->temporary);
    free(output->path);
    return status;
}
