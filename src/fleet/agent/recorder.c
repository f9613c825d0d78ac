#include "fleet/agent/recorder.h"

#include "base/units.h"
#include "fleet/agent/targets.h"
#include "store/copy.h"
#include "store/folder.h"
#include "store/manifest_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>

#define UNFINISHED_PART PART_FOLDER UNFINISHED_SUFFIX
#define REMADE_PART "remade"
/* Past the recorder's own limit for a detach. */
#define STOP_LIMIT_NS (35 * SECOND_NS)
#define TICK_NS (5 * MILLISECOND_NS)

/* The child's standard output is a file in memory. Both sides size it, since either may be first. */
static struct board *map_board(int fd, struct error *err) {
    void *board = ftruncate(fd, sizeof(struct board)) < 0
                      ? MAP_FAILED
                      : mmap(NULL, sizeof(struct board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (board != MAP_FAILED)
        return board;
    error_from_errno(err, "cannot share memory with the recorder");
    return NULL;
}

int recorder_start(struct recorder *recorder, const struct agent_options *options, const char *folder,
                   const struct order *order, const struct clock_reading *clock, struct error *err) {
    json_auto_t *work =
        json_pack("{si so ss sI so* so* sI sI}", "agent", getpid(), "folder", json_string_nocheck(folder),
                  "host", options->instance, "max_bytes", options->max_disk_bytes, "dcgm_url",
                  options->dcgm_url ? json_text_or_null(options->dcgm_url) : NULL, "order",
                  order ? order_to_json(order) : NULL, "to_server_ns", clock->to_server_ns, "uncertainty_ns",
                  clock->uncertainty_ns);
    AUTO_FREE char *text = json_dumps(work, JSON_COMPACT);
    if (!text)
        return error_set(err, "the path of --state is not UTF-8; name another folder");
    if (child_start(&recorder->child, (const char *[]){RECORDER_TASK, NULL}, text, strlen(text), err) < 0)
        return -1;
    if ((recorder->board = map_board(recorder->child.output_fd, err)))
        return 0;
    child_close(&recorder->child);
    return -1;
}

bool recorder_left_rows(const char *folder) {
    AUTO_FREE char *path = must_format("%s/" UNFINISHED_PART, folder);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO(manifest_free) struct manifest manifest = {0};
    enum profile_state state;
    return fd >= 0 && manifest_load(fd, &manifest, &state, &(struct error){0}) == 0 &&
           state != PROFILE_RECORDING;
}

void recorder_close(struct recorder *recorder) {
    if (!child_has_ended(&recorder->child))
        kill(recorder->child.pid, SIGTERM);
    for (int64_t deadline_ns = clock_now_ns() + STOP_LIMIT_NS; !child_has_ended(&recorder->child) &&
                                                               recorder->board->stage != CAPTURE_SAVING &&
                                                               clock_now_ns() < deadline_ns;)
        clock_sleep_ns(TICK_NS);
    child_close(&recorder->child);
    munmap(recorder->board, sizeof *recorder->board);
}

/* The rest runs in the child, whose working folder is the capture's. */

static struct board *board;
static volatile sig_atomic_t interruptions;
static int64_t max_spool_bytes;
static bool has_warned;

static void interrupt(int number) {
    (void)number;
    interruptions = 1;
}

/* The recorder warns only of why there is no profile. */
static void warn(const char *text) {
    fprintf(stderr, "%s%s", has_warned ? "; " : "", text);
    has_warned = true;
}

static void show_progress(const struct capture_progress *progress) {
    /* What was interrupted is not the window that the other nodes have. */
    if (progress->stage == CAPTURE_SAVING && interruptions && board->stage != CAPTURE_SAVING) {
        warn("the recorder was stopped by a signal; record again");
        _exit(EXIT_FAILURE);
    }
    board->elapsed_ns = progress->elapsed_ns;
    board->steps_done = progress->steps_done;
    board->stage = progress->stage;
}

static int check_room(struct error *err) {
    if (folder_total_bytes(UNFINISHED_PART "/" SPOOL_FOLDER) <= max_spool_bytes)
        return 0;
    return error_set(err,
                     "the rows of %s passed %s, which is half of its agent's --max-disk or of its free disk; "
                     "record less, or give it more",
                     board->rendezvous.host, units_bytes(max_spool_bytes).text);
}

static int add_warnings(const json_t *warnings, struct error *err) {
    AUTO_CLOSE int fd = open(PART_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO(manifest_free) struct manifest manifest = {0};
    enum profile_state state;
    if (manifest_load(fd, &manifest, &state, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(warnings); i++)
        *LIST_APPEND(&manifest.warnings) = must_strdup(json_string_value(json_array_get(warnings, i)));
    return manifest_save(fd, &manifest, state, err);
}

static int record(const json_t *order_json, const char *dcgm_url, struct error *err) {
    struct order order;
    if (order_from_json(order_json, &order, err) < 0)
        return -1;
    const struct order_settings *settings = &order.settings;
    /* In full, for the message of a full disk. */
    AUTO_FREE char *folder = get_current_dir_name();
    AUTO_FREE char *path = must_format("%s/" PART_FOLDER, folder ? folder : ".");
    struct capture_options options = {
        .profile_path = path,
        .duration_ns = settings->duration_ns,
        .steps = {settings->steps, settings->skip, settings->step_timeout_ns},
        .sources = settings->sources,
        .step_at = *settings->step_at ? settings->step_at : NULL,
        .dcgm_url = dcgm_url,
        .rendezvous = &board->rendezvous,
        .check_room = check_room,
        .interruptions = &interruptions,
        .show_progress = show_progress,
        .warn = warn,
    };
    json_auto_t *warnings = json_array();
    int result =
        targets_resolve(&order.targets, &options.pids, warnings, err) < 0 ? -1 : capture_run(&options, err);
    if (result == 0 && json_array_size(warnings))
        result = add_warnings(warnings, err);
    order_targets_free(&order.targets);
    free(options.pids.items);
    return result;
}

static int remake_part(struct error *err) {
    board->stage = CAPTURE_SAVING;
    folder_remove(AT_FDCWD, REMADE_PART);
    AUTO(manifest_free) struct manifest manifest = {.gputap_version = must_strdup(GPUTAP_VERSION)};
    struct profile *left = profile_open(UNFINISHED_PART, err);
    struct spool *spool = left ? spool_create_import(REMADE_PART, err) : NULL;
    int result = spool ? copy_profile(left, spool, &manifest, err) : -1;
    profile_close(left);
    if (spool && result < 0)
        spool_discard(spool);
    if (result < 0 || spool_finish(spool, &manifest, err) < 0)
        return -1;
    return rename(REMADE_PART, PART_FOLDER) < 0 ? error_from_errno(err, "cannot rename the part") : 0;
}

static int do_work(json_t *work, struct error *err) {
    const char *folder, *host, *dcgm_url = NULL;
    json_t *order = NULL;
    json_int_t max_bytes, to_server_ns, uncertainty_ns;
    int agent_pid;
    /* The agent may have died before it could take us along. */
    if (json_unpack(work, "{si ss ss sI s?s s?o sI sI}", "agent", &agent_pid, "folder", &folder, "host",
                    &host, "max_bytes", &max_bytes, "dcgm_url", &dcgm_url, "order", &order, "to_server_ns",
                    &to_server_ns, "uncertainty_ns", &uncertainty_ns) < 0 ||
        agent_pid != getppid())
        return error_set(err, RECORDER_TASK " is only for `gputap agent` to run");
    struct statvfs disk;
    if (chdir(folder) < 0 || statvfs(".", &disk) < 0)
        return error_from_errno(err, "cannot use %s", folder);
    if (!(board = map_board(STDOUT_FILENO, err)))
        return -1;
    /* The other half is for the part that is made from them. */
    max_spool_bytes = MIN(max_bytes, (int64_t)(disk.f_bavail * disk.f_frsize)) / 2;
    snprintf(board->rendezvous.host, sizeof board->rendezvous.host, "%s", host);
    board->rendezvous.to_server_ns = to_server_ns;
    board->rendezvous.clock_uncertainty_ns = uncertainty_ns;
    return order ? record(order, dcgm_url, err) : remake_part(err);
}

/* Not child_begin: a recorder that yields the CPU would hold the job's threads for longer, and drop events.
 */
int recorder_task(void) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Out of the terminal's reach: the agent decides when it stops, and Ctrl-Z must not suspend it. */
    setpgid(0, 0);
    signal(SIGTERM, interrupt);
    json_auto_t *work = json_loadf(stdin, 0, NULL);
    struct error err;
    if (do_work(work, &err) < 0 && !has_warned)
        warn(err.message);
    return has_warned ? EXIT_FAILURE : EXIT_SUCCESS;
}
