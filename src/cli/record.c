#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/cli.h"
#include "cli/progress.h"
#include "record/candidates.h"
#include "wire/session.h"

#define DEFAULT_DURATION_NS (5 * SECOND_NS)

enum { ALL_GPU = 256, PRESET, WITH, WITHOUT, CUPTI, STEP_AT, DCGM_URL, JSON };

struct request {
    struct capture_options capture;
    bool all_gpu, json;
};

static volatile sig_atomic_t interruptions;

/* The third ends gputap outright, which the job and the spool survive. */
static void count_interruption(int number) {
    if (++interruptions < 3)
        return;
    signal(number, SIG_DFL);
    raise(number);
}

static void find_ignored_signals(sigset_t *ignored) {
    sigemptyset(ignored);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(ignored, number);
    }
}

/* Ctrl-Z is ignored: a recorder that is suspended while it holds a thread would keep the job waiting. */
static void take_signals(sigset_t *ignored_before) {
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP}, ignored[] = {SIGTSTP, SIGTTOU, SIGPIPE, SIGXFSZ};
    struct sigaction action = {.sa_handler = count_interruption, .sa_flags = SA_RESTART};
    find_ignored_signals(ignored_before);
    for (size_t i = 0; i < COUNT_OF(ending); i++)
        if (ending[i] != SIGHUP || !sigismember(ignored_before, SIGHUP)) /* nohup holds */
            sigaction(ending[i], &action, NULL);
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* ignoring it would discard a command's exit status */
}

static void warn(const char *text) {
    progress_clear();
    cli_warn(text);
}

static int parse_options(int argc, char **argv, struct request *request, struct error *err) {
    static const struct option options[] = {
        {"pid", required_argument, NULL, 'p'},
        {"output", required_argument, NULL, 'o'},
        {"duration", required_argument, NULL, 'd'},
        {"all-gpu", no_argument, NULL, ALL_GPU},
        {"preset", required_argument, NULL, PRESET},
        {"with", required_argument, NULL, WITH},
        {"without", required_argument, NULL, WITHOUT},
        {"cupti", required_argument, NULL, CUPTI},
        {"step-at", required_argument, NULL, STEP_AT},
        {"dcgm-url", required_argument, NULL, DCGM_URL},
        {"json", no_argument, NULL, JSON},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct capture_options *capture = &request->capture;
    const char *preset = "default";
    AUTO_FREE char *with = NULL;
    AUTO_FREE char *without = NULL;
    for (int option; (option = cli_next_option(&record_command, argc, argv, "+:hp:o:d:", options)) != -1;) {
        if ((option == 'p' && cli_parse_pids(optarg, &capture->pids, err) < 0) ||
            (option == 'd' && cli_parse_duration(optarg, &capture->duration_ns, err) < 0))
            return -1;
        if (option == WITH || option == WITHOUT) {
            char **names = option == WITH ? &with : &without;
            AUTO_FREE char *earlier = *names;
            *names = must_format("%s,%s", earlier ? earlier : "", optarg);
        }
        capture->profile_path = option == 'o' ? optarg : capture->profile_path;
        capture->cupti_path = option == CUPTI ? optarg : capture->cupti_path;
        capture->step_at = option == STEP_AT ? optarg : capture->step_at;
        capture->dcgm_url = option == DCGM_URL ? optarg : capture->dcgm_url;
        preset = option == PRESET ? optarg : preset;
        request->all_gpu |= option == ALL_GPU;
        request->json |= option == JSON;
    }
    if (sources_choose(preset, with, without, &capture->sources, err) < 0)
        return -1;
    if (capture->step_at && strncmp(capture->step_at, STEP_AT_NVTX, strlen(STEP_AT_NVTX)) == 0)
        capture->sources.wanted[SOURCE_ID_NVTX] = true;
    return 0;
}

static int parse(int argc, char **argv, struct request *request, struct error *err) {
    struct capture_options *capture = &request->capture;
    if (parse_options(argc, argv, request, err) < 0)
        return -1;
    if (optind < argc && strcmp(argv[optind - 1], "--") != 0)
        return error_set(err, "'%s' is not expected: give a pid with -p, or a command after --",
                         argv[optind]);
    capture->command = optind < argc ? argv + optind : NULL;
    if ((capture->pids.count > 0) + request->all_gpu + (capture->command != NULL) != 1)
        return error_set(err, "say what to record with one of -p PID, --all-gpu and -- COMMAND");
    if (!capture->profile_path || !*capture->profile_path)
        return error_set(err, "say where the profile goes with -o DIR");
    if (capture->cupti_path &&
        (*capture->cupti_path != '/' ||
         strlen(capture->cupti_path) >= sizeof((struct session_orders){0}.tracer_path)))
        return error_set(err, "--cupti needs the library's full path, as the job sees it");
    if (!capture->duration_ns && !capture->command)
        capture->duration_ns = DEFAULT_DURATION_NS;
    capture->command_output_to_stderr = request->json;
    return 0;
}

static int find_gpu_processes(pid_list *pids, struct error *err) {
    AUTO(candidates_free) struct candidates candidates;
    candidates_find(&candidates);
    LIST_EACH (candidate, &candidates.list)
        if (candidate->uses_gpu)
            *LIST_APPEND(pids) = candidate->pid;
    if (pids->count)
        return 0;
    return error_set(err, "no process that gputap can see uses a GPU; %s",
                     candidates.hidden_count ? "run it with sudo to see other users' processes"
                                             : "`gputap ps` lists the others, to record with -p");
}

static int record(struct request *request) {
    struct error err;
    if (process_check_namespace(&err) < 0 ||
        (request->all_gpu && find_gpu_processes(&request->capture.pids, &err) < 0))
        return cli_fail(&err);
    take_signals(&request->capture.command_signals);
    int result = capture_run(&request->capture, &err);
    progress_clear();
    return result < 0 ? cli_fail(&err) : cli_print_report(request->capture.profile_path, request->json);
}

static int run(int argc, char **argv) {
    struct request request = {
        .capture = {.interruptions = &interruptions, .show_progress = progress_show, .warn = warn}};
    struct error err;
    int status = parse(argc, argv, &request, &err) < 0 ? cli_usage_error(&record_command, "%s", err.message)
                                                       : record(&request);
    free(request.capture.pids.items);
    return status;
}

const struct subcommand record_command = {
    "record",
    "attach to a job, record it, let go, and print the report",
    "Usage: gputap record -p PID[,PID...] -o DIR [OPTIONS]\n"
    "       gputap record --all-gpu -o DIR [OPTIONS]\n"
    "       gputap record -o DIR [OPTIONS] -- COMMAND...\n\n"
    "Attaches, records, detaches and prints the report. Ctrl-C ends early and keeps the profile.\n\n"
    "  -p, --pid PID,...     these processes, and their descendants that run Python or use a GPU\n"
    "      --all-gpu         every process on this node that uses a GPU\n"
    "  -o, --output DIR      where the profile goes; it must not hold anything yet\n"
    "  -d, --duration TIME   such as 500ms, 5s or 2m (default: 5s; for a command, until it ends)\n"
    "      --preset NAME     light (kernels, python), default (and cuda) or full\n"
    "      --with A,B        add sources: kernels, cuda, python\n"
    "      --without A,B     leave sources out\n"
    "      --cupti PATH      the job's libcupti.so, where gputap does not find it\n"
    "      --json            print the report as JSON\n",
    run,
};
