#include "store/join.h"

#include "base/cleanup.h"
#include "store/folder.h"
#include "store/manifest_file.h"
#include "store/row_list.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* Of a text that several parts may have. */
struct mentions {
    size_t first_part, count;
};

struct member {
    size_t part, process;
    uint64_t rank; /* unsigned, so that an unknown one is last */
};

struct joining {
    const struct join_part *parts;
    size_t count;
    struct manifest *manifests;
    LIST(struct member) members;
    struct tally hosts, warnings;
    int64_t manifest_bytes;
};

static void mention(struct tally *tally, const char *text, size_t part) {
    struct mentions *mentions = tally_row(tally, text, strlen(text), sizeof *mentions);
    if (!mentions->count++)
        mentions->first_part = part;
}

static void joining_free(struct joining *work) {
    for (size_t part = 0; part < work->count; part++)
        manifest_free(&work->manifests[part]);
    free(work->manifests);
    free(work->members.items);
    tally_free(&work->hosts);
    tally_free(&work->warnings);
}

static int open_folder(const char *path, struct error *err) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? error_from_errno(err, "cannot open %s", path) : fd;
}

/* Past these, no gputap would open the result. */
static int check_size(const struct joining *work, int64_t manifest_bytes, struct error *err) {
    if (manifest_bytes <= MAX_MANIFEST_BYTES && work->members.count <= MAX_MANIFEST_PROCESSES)
        return 0;
    error_set(err, "these are too many processes for the manifest of one profile; take fewer nodes");
    err->number = EFBIG;
    return -1;
}

static int load_part(struct joining *work, size_t part, struct error *err) {
    const char *path = work->parts[part].path;
    struct manifest *manifest = &work->manifests[part];
    enum profile_state state;
    AUTO_CLOSE int fd = open_folder(path, err);
    if (fd < 0)
        return -1;
    if (manifest_load(fd, manifest, &state, err) < 0)
        return error_set(err, "cannot open %s: %s", path, err->message);
    if (state != PROFILE_COMPLETE)
        return error_set(err, "cannot join %s: it is unfinished; make it whole with `gputap import`", path);
    for (size_t i = 0; i < manifest->processes.count; i++)
        *LIST_APPEND(&work->members) = (struct member){part, i, manifest->processes.items[i].rank};
    LIST_EACH (host, &manifest->hosts)
        if (host->name)
            mention(&work->hosts, host->name, part);
    LIST_EACH (warning, &manifest->warnings)
        mention(&work->warnings, *warning, part);
    work->manifest_bytes += folder_file_size(fd, MANIFEST_FILE);
    return check_size(work, work->manifest_bytes, err);
}

/* A process finds its clock by its host's name, and containers on two machines may have the same one. */
static void set_apart(struct joining *work, size_t part, struct host_info *host) {
    const struct mentions *mentions =
        host->name ? tally_find(&work->hosts, host->name, strlen(host->name), sizeof *mentions) : NULL;
    if (!mentions || mentions->count == 1)
        return;
    AUTO_FREE char *shared = host->name;
    const char *node = work->parts[part].node;
    host->name = node ? must_format("%s (%s)", shared, node) : must_format("%s (%zu)", shared, part + 1);
    LIST_EACH (process, &work->manifests[part].processes)
        if (process->host && strcmp(process->host, shared) == 0) {
            free(process->host);
            process->host = must_strdup(host->name);
        }
}

static void join_hosts(struct joining *work, struct manifest *joined) {
    for (size_t part = 0; part < work->count; part++) {
        struct manifest *manifest = &work->manifests[part];
        LIST_EACH (host, &manifest->hosts) {
            set_apart(work, part, host);
            *LIST_APPEND(&joined->hosts) = *host;
        }
        manifest->hosts.count = 0;
        joined->cut_short |= manifest->cut_short;
    }
}

/* What a thousand nodes say alike is said once. */
static void join_warnings(const struct joining *work, struct manifest *joined) {
    uint32_t id = 0;
    for (EACH_ROW(const struct mentions, line, &work->warnings.rows)) {
        const char *text = intern_key(&work->warnings.keys, ++id), *node = work->parts[line->first_part].node;
        char **warning = LIST_APPEND(&joined->warnings);
        if (!node || work->count == 1)
            *warning = must_strdup(text);
        else if (line->count == 1)
            *warning = must_format("%s: %s", node, text);
        else
            *warning = must_format("%s and %zu more: %s", node, line->count - 1, text);
    }
}

static int compare_members(const void *left, const void *right) {
    const struct member *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return compare_numbers((int64_t)a->part, (int64_t)b->part)
               ?: compare_numbers((int64_t)a->process, (int64_t)b->process);
}

static int move_process(struct joining *work, const struct member *member, int to_fd, struct manifest *joined,
                        struct error *err) {
    const char *path = work->parts[member->part].path;
    struct process_info *process = &work->manifests[member->part].processes.items[member->process];
    AUTO_CLOSE int from_fd = open_folder(path, err);
    if (from_fd < 0)
        return -1;
    for (enum table_id table = 0; table < TABLE_COUNT; table++) {
        struct folder_path from = folder_table_path(member->process, table);
        if (process->tables[table].parts > 0 &&
            folder_move_between(from_fd, from.text, to_fd,
                                folder_table_path(joined->processes.count, table).text) < 0)
            return error_from_errno(err, "cannot move %s/%s", path, from.text);
    }
    *LIST_APPEND(&joined->processes) = *process;
    *process = (struct process_info){0};
    return 0;
}

int join_profiles(const struct join_part *parts, size_t count, const char *path, struct manifest *manifest,
                  struct error *err) {
    AUTO(joining_free)
    struct joining work = {parts, count, .manifests = must_calloc(count, sizeof *manifest)};
    for (size_t part = 0; part < count; part++)
        if (load_part(&work, part, err) < 0)
            return -1;
    if (mkdir(path, 0777) < 0)
        return error_from_errno(err, "cannot create %s", path);
    AUTO_CLOSE int fd = open_folder(path, err);
    if (fd < 0)
        return -1;
    manifest->gputap_version = must_strdup(GPUTAP_VERSION);
    join_hosts(&work, manifest);
    join_warnings(&work, manifest);
    rows_sort(work.members.items, work.members.count, sizeof *work.members.items, compare_members);
    LIST_EACH (member, &work.members)
        if (move_process(&work, member, fd, manifest, err) < 0)
            return -1;
    if (manifest_save(fd, manifest, PROFILE_COMPLETE, err) < 0)
        return -1;
    return check_size(&work, folder_file_size(fd, MANIFEST_FILE), err);
}
