/* A process's metrics: all of them in JSON, and in text the main ones and those that show trouble. */

#include "base/text.h"
#include "report/metrics/series.h"
#include "report/text_table.h"
#include "report/wording.h"

#define ALWAYS (-1)
#define MIB 1048576.0
#define MAX_LABELS 4

/* In the order of the table. A series is shown if its mean, or a count's total, is above `least`. */
static const struct item {
    const char *whose, *name, *words;
    double least;
    const char *limit; /* the series that it can reach at most */
} items[] = {
    {"", "gpu.utilisation_percent", "time with a kernel running", ALWAYS, NULL},
    {"", "gpu.sm_active_percent", "SMs active", ALWAYS, NULL},
    {"", "gpu.tensor_active_percent", "tensor cores active", ALWAYS, NULL},
    {"", "gpu.memory_bandwidth_percent", "memory bandwidth used", ALWAYS, NULL},
    {"", "gpu.power_watts", "power", ALWAYS, "gpu.power_limit_watts"},
    {"", "gpu.temperature_celsius", "temperature", ALWAYS, NULL},
    {"", "gpu.sm_clock_mhz", "SM clock", ALWAYS, "gpu.max_sm_clock_mhz"},
    {"", "gpu.throttled_by_power_percent", "throttled by its power cap", 0, NULL},
    {"", "gpu.throttled_by_heat_percent", "throttled by heat", 0, NULL},
    {"", "gpu.throttled_by_hardware_percent", "throttled by its hardware brake", 0, NULL},
    {"", "gpu.throttled_by_setting_percent", "throttled by a clock setting", 0, NULL},
    {"", "gpu.pcie_received_bytes_per_s", "PCIe, to the card", 100 * MIB, NULL},
    {"", "gpu.pcie_sent_bytes_per_s", "PCIe, from the card", 100 * MIB, NULL},
    {"", "gpu.nvlink_received_bytes_per_s", "NVLink, received", MIB, NULL},
    {"", "gpu.nvlink_sent_bytes_per_s", "NVLink, sent", MIB, NULL},
    {"", "dcgm.DCGM_FI_PROF_SM_ACTIVE", "SMs active, of 1 (DCGM)", ALWAYS, NULL},
    {"", "dcgm.DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", "tensor cores active, of 1 (DCGM)", ALWAYS, NULL},
    {"", "dcgm.DCGM_FI_PROF_DRAM_ACTIVE", "memory active, of 1 (DCGM)", ALWAYS, NULL},
    {"", "dcgm.DCGM_FI_DEV_XID_ERRORS", "last Xid error (DCGM)", 0, NULL},
    {"process", "process.cpu_percent", "CPU, where a core is 100%", ALWAYS, NULL},
    {"process", "process.rss_bytes", "resident memory", ALWAYS, NULL},
    {"process", "process.major_fault_count", "major page faults", 0, NULL},
    {"process", "process.disk_read_bytes_per_s", "read from disk", MIB, NULL},
    {"process", "process.disk_written_bytes_per_s", "written to disk", MIB, NULL},
    {"cgroup", "cgroup.throttled_period_count", "periods throttled", 0, "cgroup.period_count"},
    {"cgroup", "cgroup.cpu_pressure_percent", "time that a task waited for a CPU", 10, NULL},
    {"cgroup", "cgroup.memory_pressure_percent", "time that a task waited for memory", 1, NULL},
    {"cgroup", "cgroup.io_pressure_percent", "time that a task waited for I/O", 5, NULL},
    {"node", "node.cpu_pressure_percent", "time that a task waited for a CPU", 10, NULL},
    {"node", "node.memory_pressure_percent", "time that a task waited for memory", 1, NULL},
    {"node", "node.io_pressure_percent", "time that a task waited for I/O", 5, NULL},
    {"network", "ip.received_bytes_per_s", "IP, received", MIB, NULL},
    {"network", "ip.sent_bytes_per_s", "IP, sent", MIB, NULL},
    {"network", "tcp.retransmit_count", "TCP retransmits", 0, NULL},
    {"", "rdma.received_bytes_per_s", "RDMA, received", MIB, NULL},
    {"", "rdma.sent_bytes_per_s", "RDMA, sent", MIB, NULL},
    {"", "rdma.error.", NULL, 0, NULL},
    {"", "rdma.congestion.", NULL, 0, NULL},
};

static double main_figure(const struct series *series) {
    return counter_is_count(series->name) ? series->figures->sum : series->figures->mean;
}

static void add_row(struct text_table *table, const struct process_info *process, const series_list *list,
                    const struct item *item, const struct series *series) {
    const struct counter_summary_row *figures = series->figures;
    const struct counter_summary_row *limit =
        item->limit ? series_find(list, item->limit, series->label) : NULL;
    AUTO_FREE char *label = series_describe_label(process, series->label);
    bool is_count = counter_is_count(series->name);
    const char *name = series->name;
    TABLE_ADD_ROW(table, *item->whose ? item->whose : label, item->words ? item->words : name,
                  is_count ? NULL : series_describe_value(name, figures->mean).text,
                  is_count ? NULL : series_describe_value(name, figures->min).text,
                  is_count ? NULL : series_describe_value(name, figures->max).text,
                  is_count ? series_describe_value(name, figures->sum).text : NULL,
                  limit ? series_describe_value(name, is_count ? limit->sum : limit->max).text : NULL);
}

/* Returns how many series it had no room for. */
static size_t add_rows(struct text_table *table, const struct process_info *process, const series_list *list,
                       const struct item *item) {
    size_t count = 0;
    LIST_EACH (series, list) {
        bool matches =
            item->words ? strcmp(series->name, item->name) == 0 : text_starts_with(series->name, item->name);
        if (matches && main_figure(series) > item->least && strcmp(series->label, "full") != 0 &&
            count++ < MAX_LABELS)
            add_row(table, process, list, item, series);
    }
    return count > MAX_LABELS ? count - MAX_LABELS : 0;
}

static void print(const struct page *page, const struct analysis *analysis) {
    static const struct text_column columns[] = {
        {"of", CELL_NAME},     {"metric", CELL_TEXT},  {"mean", CELL_NUMBER},   {"least", CELL_NUMBER},
        {"most", CELL_NUMBER}, {"total", CELL_NUMBER}, {"out of", CELL_NUMBER},
    };
    const struct source_info *source = process_find_source(analysis->process, "metrics");
    if (!source || source->state == SOURCE_OFF || analysis->process->origin_file)
        return;
    AUTO(series_free)
    series_list list = series_collect(&analysis->summary.tables[TABLE_COUNTER_SUMMARY], &analysis->names);
    struct text_table table = TEXT_TABLE(columns);
    size_t left_out = 0;
    for (size_t i = 0; i < COUNT_OF(items); i++)
        left_out += add_rows(&table, analysis->process, &list, &items[i]);
    page_heading(page, "Metrics",
                 table.rows.count ? "all but the process's own include whatever else runs there" : NULL);
    if (!table.rows.count && source->state == SOURCE_ON)
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "None: the capture was too short for a reading.");
    else if (!table.rows.count)
        print_why_empty(page, analysis, "metrics");
    text_table_print(&table, page);
    if (left_out)
        page_paragraph(page, PAGE_INDENT, PAGE_FAINT, "%zu more of other cards or ports are in --json.",
                       left_out);
}

/* The report gives a real six digits, which would blur a count of bytes. */
static json_t *figure_json(double value) {
    return value >= 1e5 && value < 0x1p62 ? json_integer((int64_t)value) : json_real(value);
}

static void add_keys(json_t *process, const struct analysis *analysis) {
    AUTO(series_free)
    series_list list = series_collect(&analysis->summary.tables[TABLE_COUNTER_SUMMARY], &analysis->names);
    json_t *all = json_array();
    LIST_EACH (series, &list) {
        const struct counter_summary_row *figures = series->figures;
        bool is_count = counter_is_count(series->name);
        json_array_append_new(all,
                              json_pack("{ss ss? sI so so so so}", "name", series->name, "series",
                                        *series->label ? series->label : NULL, "samples", figures->samples,
                                        "mean", is_count ? json_null() : figure_json(figures->mean), "min",
                                        is_count ? json_null() : figure_json(figures->min), "max",
                                        is_count ? json_null() : figure_json(figures->max), "total",
                                        is_count ? figure_json(figures->sum) : json_null()));
    }
    json_object_set_new(process, "metrics", all);
}

const struct report_layer metrics_layer = {tell_metrics, print, add_keys};
