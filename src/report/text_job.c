/* What was recorded: processes and cards. */

#include "base/cleanup.h"
#include "report/text_report.h"
#include "report/text_table.h"
#include "report/wording.h"

#include <string.h>
#include <time.h>

#define MAX_CARDS 16
#define MAX_GPU_PROCESSES 64
#define EXTREMES 8

void print_warnings(const struct page *page, const struct manifest *manifest) {
    if (manifest->warnings.count)
        fputc('\n', page->out);
    LIST_EACH (warning, &manifest->warnings)
        page_paragraph(page, 0, PAGE_ALERT, "Warning: %s", *warning);
}

static bool same_text(const char *left, const char *right) {
    return left == right || (left && right && strcmp(left, right) == 0);
}

static bool has_one_host(const struct manifest *manifest) {
    LIST_EACH (process, &manifest->processes)
        if (!same_text(process->host, manifest->processes.items[0].host))
            return false;
    return true;
}

/* "on node7, 2026-03-01 14:02:11 UTC", as far as that is known; or NULL. */
static char *describe_place_and_time(const struct manifest *manifest) {
    const struct process_info *first = &manifest->processes.items[0];
    if (!first->host || !has_one_host(manifest))
        return NULL;
    char when[64] = "";
    LIST_EACH (host, &manifest->hosts) {
        time_t seconds =
            (host->anchor_realtime_ns + host->clock_offset_ns + first->start_ns - host->anchor_monotonic_ns) /
            1000000000;
        struct tm parts;
        if (same_text(host->name, first->host) && host->anchor_realtime_ns > 0 && first->start_ns > 0 &&
            gmtime_r(&seconds, &parts))
            strftime(when, sizeof when, ", %Y-%m-%d %H:%M:%S UTC", &parts);
    }
    return must_format("on %s%s", first->host, when);
}

/* The program's folder is the least telling part of a command. */
static const char *without_folder(const char *command) {
    const char *slash = command ? memrchr(command, '/', strcspn(command, " ")) : NULL;
    return slash ? slash + 1 : command;
}

static bool is_foldable(const struct overview *overview, const struct process_digest *digest) {
    return digest->auxiliary && !overview_find_example(overview, digest->process);
}

/* The processes that are counted instead of listed. */
struct fold {
    size_t count, ended_early;
};

static struct fold fold_processes(const struct overview *overview) {
    struct fold fold = {0};
    LIST_EACH (digest, &overview->processes)
        if (is_foldable(overview, digest)) {
            fold.count++;
            fold.ended_early += digest->process->end_reason != NULL;
        }
    return fold.count > OVERVIEW_FEW ? fold : (struct fold){0};
}

static void print_fold(const struct page *page, struct fold fold) {
    AUTO_FREE char *ended =
        fold.ended_early ? must_format("; %zu of them ended early", fold.ended_early) : NULL;
    page_paragraph(page, PAGE_INDENT, PAGE_PLAIN,
                   "And %zu more with no rank and no GPU, as data loader workers are%s.", fold.count,
                   ended ? ended : "");
}

static bool is_middling(const struct overview *overview, const struct process_digest *digest) {
    return overview->gpu_processes > MAX_GPU_PROCESSES && digest->from_extreme >= EXTREMES &&
           !digest->process->end_reason && !overview_find_example(overview, digest->process);
}

static void print_clock_uncertainty(const struct page *page, const struct manifest *manifest) {
    const struct host_info *worst = manifest->hosts.items;
    LIST_EACH (host, &manifest->hosts)
        worst = host->clock_uncertainty_ns > worst->clock_uncertainty_ns ? host : worst;
    if (manifest->hosts.count > 1 && worst->clock_uncertainty_ns && worst->name)
        page_paragraph(
            page, PAGE_INDENT, PAGE_FAINT,
            "The nodes' clocks are lined up with the server's to within ± %s; %s is the least certain.",
            units_duration(worst->clock_uncertainty_ns).text, worst->name);
}

void print_processes(const struct page *page, const struct overview *overview) {
    static const struct text_column columns[] = {
        {"rank", CELL_NUMBER},     {"pid", CELL_NUMBER},     {"host", CELL_NAME},    {"pod", CELL_NAME},
        {"recorded", CELL_NUMBER}, {"compute", CELL_NUMBER}, {"comm", CELL_NUMBER},  {"memory", CELL_NUMBER},
        {"idle", CELL_NUMBER},     {"Python", CELL_TEXT},    {"command", CELL_TEXT}, {"file", CELL_PATH},
    };
    AUTO_FREE char *remark = describe_place_and_time(&overview->manifest);
    page_heading(page, plural(overview->processes.count, "Process", "Processes"), remark);
    bool one_host = has_one_host(&overview->manifest), several = overview->processes.count > 1;
    struct text_table table = TEXT_TABLE(columns);
    struct fold fold = fold_processes(overview);
    LIST_EACH (digest, &overview->processes) {
        if ((fold.count && is_foldable(overview, digest)) || is_middling(overview, digest))
            continue;
        const struct process_info *process = digest->process;
        struct gpu_shares shares = gpu_time_shares(&digest->gpu);
        bool shown = several && digest->gpu.span_ns > 0;
        TABLE_ADD_ROW(&table, describe_id(process->rank).text,
                      process->pid == UNKNOWN_NUMBER ? "?" : describe_id(process->pid).text,
                      one_host ? NULL : process->host, process->pod,
                      unless_zero(process_duration_ns(process), units_duration).text,
                      shown ? describe_share(shares.compute).text : NULL,
                      shown ? describe_share(shares.comm).text : NULL,
                      shown ? describe_share(shares.memory).text : NULL,
                      shown ? describe_share(shares.idle).text : NULL,
                      several && overview->gpu_processes ? NULL : process->python_version,
                      without_folder(process->command),
                      process->origin_file ? basename(process->origin_file) : NULL);
        AUTO_FREE char *ending =
            several && process->end_reason ? must_format("ended early: %s", process->end_reason) : NULL;
        text_table_add_note(&table, ending);
    }
    text_table_print(&table, page);
    if (overview->gpu_processes > MAX_GPU_PROCESSES)
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN,
                       "Of %zu with GPU work, the %d most and the %d least busy are listed.",
                       overview->gpu_processes, EXTREMES, EXTREMES);
    if (fold.count)
        print_fold(page, fold);
    print_clock_uncertainty(page, &overview->manifest);
    if (overview->example_count < overview->processes.count)
        page_paragraph(
            page, PAGE_INDENT, PAGE_FAINT,
            "Details follow for %zu of these %zu; `gputap report --pid PID` or `--rank N` shows another, "
            "and --json has them all.",
            overview->example_count, overview->processes.count);
}

struct card {
    const struct process_info *process;
    const struct device_info *device;
};

static double fullness(const struct device_info *device) {
    return device->memory_total_bytes > 0
               ? (double)device->memory_used_bytes / (double)device->memory_total_bytes
               : 0;
}

static int compare_fullness(const void *left, const void *right) {
    const struct card *a = left, *b = right;
    int order = (fullness(a->device) < fullness(b->device)) - (fullness(a->device) > fullness(b->device));
    return order ? order : (a->process > b->process) - (a->process < b->process);
}

static struct units_text known_bytes(const struct card *card, int64_t bytes) {
    if (bytes >= 0)
        return units_bytes(bytes);
    /* No trace has these, so their columns go. */
    return card->process->origin_file ? (struct units_text){""} : (struct units_text){"unknown"};
}

void print_cards(const struct page *page, const struct overview *overview) {
    static const struct text_column columns[] = {
        {"rank", CELL_NUMBER}, {"pid", CELL_NUMBER},   {"GPU", CELL_NUMBER},  {"card", CELL_TEXT},
        {"used", CELL_NUMBER}, {"total", CELL_NUMBER}, {"full", CELL_NUMBER}, {"by process", CELL_NUMBER},
    };
    LIST(struct card) cards = {0};
    LIST_EACH (process, &overview->manifest.processes)
        LIST_EACH (device, &process->devices)
            *LIST_APPEND(&cards) = (struct card){process, device};
    if (!cards.count)
        return;
    AUTO_FREE char *remark = NULL;
    if (cards.count > MAX_CARDS) {
        rows_sort(cards.items, cards.count, sizeof *cards.items, compare_fullness);
        remark = must_format("the fullest %d of %zu", MAX_CARDS / 2, cards.count);
        cards.count = MAX_CARDS / 2;
    }
    page_heading(page, "Cards and their memory", remark);
    bool several = overview->processes.count > 1;
    struct text_table table = TEXT_TABLE(columns);
    LIST_EACH (card, &cards) {
        const struct device_info *device = card->device;
        bool measured = device->memory_used_bytes >= 0 && device->memory_total_bytes > 0;
        TABLE_ADD_ROW(&table, several ? describe_id(card->process->rank).text : NULL,
                      several ? describe_id(card->process->pid).text : NULL, describe_id(device->id).text,
                      device->name, known_bytes(card, device->memory_used_bytes).text,
                      known_bytes(card, device->memory_total_bytes).text,
                      measured ? units_percent(device->memory_used_bytes, device->memory_total_bytes).text
                               : NULL,
                      known_bytes(card, device->process_memory_bytes).text);
    }
    text_table_print(&table, page);
    free(cards.items);
}

void print_process_title(const struct page *page, const struct example *example) {
    AUTO_FREE char *name = describe_process(example->analysis.process);
    AUTO_FREE char *title =
        must_format("Details of %s%s%s", name, example->why ? ", " : "", example->why ? example->why : "");
    page_title(page, title);
}
