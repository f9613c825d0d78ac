#include "report/metrics/series.h"

#include "base/text.h"

#include <math.h>
#include <sys/param.h>

static int compare_series(const void *left, const void *right) {
    const struct series *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->label, b->label);
}

series_list series_collect(const struct row_list *rows, const struct names *names) {
    series_list list = {0};
    for (EACH_ROW(const struct counter_summary_row, row, rows))
        if (strcmp(names_text(names, row->category), "metrics") == 0 &&
            isfinite(row->mean + row->min + row->max + row->sum))
            *LIST_APPEND(&list) = (struct series){names_text(names, row->name),
                                                  row->series ? names_text(names, row->series) : "", row};
    rows_sort(list.items, list.count, sizeof *list.items, compare_series);
    return list;
}

void series_free(series_list *list) {
    free(list->items);
}

const struct counter_summary_row *series_find(const series_list *list, const char *name, const char *label) {
    const struct series key = {name, label, NULL};
    const struct series *found =
        list->count ? bsearch(&key, list->items, list->count, sizeof key, compare_series) : NULL;
    return found ? found->figures : NULL;
}

char *series_describe_label(const struct process_info *process, const char *label) {
    LIST_EACH (device, &process->devices)
        if (device->uuid && strcmp(device->uuid, label) == 0)
            return must_format("GPU %u", device->id);
    return must_strdup(label);
}

struct units_text series_describe_value(const char *name, double value) {
    static const struct {
        const char *end, *unit;
    } units[] = {
        {"_percent", "%"}, {"_watts", " W"}, {"_celsius", " °C"}, {"_mhz", " MHz"}, {"_cores", " cores"}};
    int64_t whole = (int64_t)(MAX(0, MIN(value, 0x1p62)) + 0.5);
    if (counter_is_count(name))
        return units_count(whole);
    struct units_text text;
    if (text_ends_with(name, "_bytes") || text_ends_with(name, "_bytes_per_s")) {
        snprintf(text.text, sizeof text.text, "%.20s%s", units_bytes(whole).text,
                 text_ends_with(name, "_s") ? "/s" : "");
        return text;
    }
    const char *unit = "";
    for (size_t i = 0; i < COUNT_OF(units); i++)
        unit = text_ends_with(name, units[i].end) ? units[i].unit : unit;
    bool is_plain = fabs(value) >= 100 && fabs(value) < 1e9;
    snprintf(text.text, sizeof text.text, is_plain ? "%.0f%s" : "%.3g%s", fabs(value) < 0.005 ? 0 : value,
             unit);
    return text;
}
