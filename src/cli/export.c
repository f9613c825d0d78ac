#include "base/cleanup.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/inputs.h"
#include "export/output.h"
#include "export/stacks.h"
#include "serve/html.h"

#include <string.h>

#define FORMAT_NAMES "perfetto, chrome, pprof, folded, csv or html"

static const struct format {
    const char *name;
    int (*write)(const struct export_job *job, FILE *out, struct error *err);
    const char *next;
    bool has_stacks, is_gzip, suits_terminal, needs_parquet;
} formats[] = {
    {"perfetto", export_perfetto, .next = "Open it at ui.perfetto.dev."},
    {"chrome", export_chrome, .next = "Open it at ui.perfetto.dev or chrome://tracing.",
     .suits_terminal = true},
    {"pprof", export_pprof, .next = "Open it with `go tool pprof`.", .has_stacks = true, .is_gzip = true},
    {"folded", export_folded, .next = "Its values are nanoseconds, or bytes for memory.", .has_stacks = true,
     .suits_terminal = true},
    {"csv", export_csv, .next = "It has one row for each event."},
    {"html", export_html, .next = "Open it in any browser; it needs no network.", .needs_parquet = true},
};

struct request {
    const struct format *format;
    const char *output;
    struct process_choice choice;
    struct export_job job;
};

static const struct format *parse_format(const char *name) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(name, formats[i].name) == 0)
            return &formats[i];
    exit(cli_usage_error(&export_command, "there is no format '%s'; choose " FORMAT_NAMES, name));
}

static enum flame_kind parse_stacks(const char *name) {
    for (enum flame_kind kind = 0; kind < STACK_KINDS; kind++)
        if (strcmp(name, stack_kind_names[kind]) == 0)
            return kind;
    exit(cli_usage_error(&export_command,
                         "there are no stacks '%s'; choose gpu, host, python, cpu, off-cpu or memory", name));
}

static int open_job(struct request *request, char *const *inputs, size_t count, struct error *err) {
    struct export_job *job = &request->job;
    struct import_options options = {.needs_parquet = request->format->needs_parquet};
    job->profile = cli_open_inputs(inputs, count, options, err);
    if (!job->profile)
        return -1;
    /* A folder's file may be a link to one elsewhere. */
    LIST_EACH (process, &profile_manifest(job->profile)->processes)
        if (process->origin_file && output_check_input(request->output, process->origin_file, err) < 0)
            return -1;
    if (choice_resolve(request->choice, profile_manifest(job->profile), &job->range, err) < 0)
        return -1;
    bool shows_nothing =
        job->range.count && !request->format->has_stacks && request->format->write != export_html;
    for (EACH_PROCESS(process, job))
        shows_nothing &= process_is_snapshot(export_process(job, process));
    if (shows_nothing)
        return error_set(
            err,
            "a memory snapshot has no events for the format %s; choose pprof, folded or html, or "
            "use `gputap query FILE 'FROM allocations' --format csv`",
            request->format->name);
    return 0;
}

static void warn_of_rests(const struct request *request) {
    const struct export_job *job = &request->job;
    if (job->range.count && export_process(job, job->range.first)->budget.limit_ppm &&
        !request->format->has_stacks && request->format->write != export_html)
        cli_warn("this profile was recorded in bursts. The export marks the time between them as \"not "
                 "recorded\", but a tool that adds up idle time, `gputap import` included, will count it");
}

static int write_file(struct request *request, char *const *inputs, size_t count, struct error *err) {
    for (size_t i = 0; i < count; i++)
        if (output_check_input(request->output, inputs[i], err) < 0)
            return -1;
    bool is_gzip = request->format->is_gzip || strcmp(strrchr(request->output, '.') ?: "", ".gz") == 0;
    struct output output;
    int status = output_open(&output, request->output, is_gzip, err);
    if (status == 0 && isatty(fileno(output.file)) && !request->format->suits_terminal)
        status = error_set(err, "%s is not for a terminal; name a file with -o, or use a pipe",
                           request->format->name);
    if (status == 0)
        status = open_job(request, inputs, count, err);
    if (status == 0)
        status = request->format->write(&request->job, output.stream, err);
    status = output_close(&output, status, err);
    if (status == 0)
        warn_of_rests(request);
    if (request->job.profile)
        cli_print_warnings(request->job.profile);
    profile_close(request->job.profile);
    return status;
}

static int run(int argc, char **argv) {
    static const struct option options[] = {
        {"format", required_argument, NULL, 'f'},
        {"output", required_argument, NULL, 'o'},
        {"stacks", required_argument, NULL, 's'},
        {"pid", required_argument, NULL, 'p'},
        {"rank", required_argument, NULL, 'r'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct request request = {.job.scratch = cli_scratch};
    for (int option; (option = cli_next_option(&export_command, argc, argv, ":ho:p:", options)) != -1;) {
        if (option == 'f') {
            request.format = parse_format(optarg);
        } else if (option == 'o') {
            request.output = optarg;
        } else if (option == 's') {
            request.job.chooses_stacks = true;
            request.job.stacks = parse_stacks(optarg);
        } else if (cli_choose_process(&export_command, &request.choice, option == 'p', optarg) !=
                   EXIT_SUCCESS) {
            return EXIT_USAGE;
        }
    }
    if (optind == argc || !request.format || !request.output || !*request.output)
        return cli_usage_error(&export_command, "name a profile or a trace, a format and a file, as in "
                                                "`gputap export prof --format perfetto -o prof.pftrace`");
    if (request.job.chooses_stacks && !request.format->has_stacks)
        return cli_usage_error(&export_command, "--stacks is for the formats pprof and folded");
    struct error err;
    if (write_file(&request, argv + optind, argc - optind, &err) < 0)
        return cli_fail(&err);
    AUTO_FREE char *shown = text_printable(request.output);
    if (strcmp(request.output, "-") != 0)
        fprintf(stderr, "Wrote %s. %s\n", shown, request.format->next);
    return EXIT_SUCCESS;
}

const struct subcommand export_command = {
    "export",
    "write a profile or a trace in another tool's format",
    "Usage: gputap export INPUT... --format FORMAT -o FILE\n\n"
    "An INPUT is a profile or anything that `gputap import` takes. Several give one file, on one clock.\n\n"
    "  --format perfetto   a timeline for ui.perfetto.dev\n"
    "           chrome     the same as Chrome trace JSON, as PyTorch's profiler writes it\n"
    "           pprof      time by stack, for `go tool pprof`\n"
    "           folded     time by stack, for flamegraph.pl\n"
    "           csv        one row for each event\n"
    "           html       the web report's summary views, in one file to attach to a ticket\n"
    "  -o, --output FILE   - is standard output. A name that ends in .gz is compressed.\n"
    "  --stacks KIND       for pprof and folded: gpu, python (samples), host (traced calls and ranges),\n"
    "                      cpu (native samples), off-cpu (waits) or memory (live on the GPU at the peak).\n"
    "                      By default pprof has all, and folded the first of these that the profile has.\n"
    "  -p, --pid PID       only this process\n"
    "  --rank N            only the process of this rank\n",
    run,
};
