/* One process's kernels by family and by duration. */

#include "analyze/traits/traits.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "report/kernel_name.h"
#include "report/text_report.h"
#include "report/text_table.h"
#include "report/wording.h"
#include "store/summary/kernel_rows.h"

#include <math.h>
#include <sys/param.h>

#define FAMILY_ROWS 8
#define SHORT_KERNEL_NS (10 * MICROSECOND_NS)

static struct units_text describe_mean(struct weighted value) {
    double mean = weighted_mean(value);
    return isnan(mean) ? (struct units_text){""} : describe_share((int)(1000 * mean + 0.5));
}

static struct units_text describe_tensor_use(const struct family *family) {
    int64_t yes_ns = family->tensor_ns[TENSOR_YES], unknown_ns = family->tensor_ns[TENSOR_UNKNOWN];
    if (!yes_ns && !family_multiplies_matrices(family->family))
        return (struct units_text){""};
    if (!yes_ns && unknown_ns)
        return (struct units_text){"?"};
    struct units_text text;
    snprintf(text.text, sizeof text.text, "%s%.16s", unknown_ns ? "≥" : "",
             units_percent(yes_ns, family->total_ns).text);
    return text;
}

static void print_family_table(const struct page *page, const struct trait_view *view) {
    static const struct text_column columns[] = {
        {"family", CELL_WORD},    {"share", CELL_NUMBER},     {"total", CELL_NUMBER},
        {"count", CELL_NUMBER},   {"tensor", CELL_NUMBER},    {"occupancy", CELL_NUMBER},
        {"at most", CELL_NUMBER}, {"top kernel", CELL_EXTRA},
    };
    struct text_table table = TEXT_TABLE(columns);
    size_t shown = view->family_count > FAMILY_ROWS ? FAMILY_ROWS - 1 : view->family_count;
    int64_t rest_ns = view->all.total_ns, rest_count = view->all.count;
    for (const struct family *family = view->families; family < view->families + shown; family++) {
        AUTO_FREE char *top = kernel_name_shorten(family->top_kernel);
        TABLE_ADD_ROW(&table, labels_text(&kernel_family_labels, family->family),
                      units_percent(family->total_ns, view->all.total_ns).text,
                      units_duration(family->total_ns).text, units_count(family->count).text,
                      describe_tensor_use(family).text, describe_mean(family->occupancy.estimated).text,
                      describe_mean(family->occupancy.theoretical).text, top);
        rest_ns -= family->total_ns;
        rest_count -= family->count;
    }
    AUTO_FREE char *rest = must_format("(%zu more)", view->family_count - shown);
    if (shown < view->family_count)
        TABLE_ADD_ROW(&table, rest, units_percent(rest_ns, view->all.total_ns).text,
                      units_duration(rest_ns).text, units_count(rest_count).text);
    text_table_print(&table, page);
}

static char *describe_tensor_time(const struct family *all) {
    int64_t unknown_ns = all->tensor_ns[TENSOR_UNKNOWN];
    if (unknown_ns == all->total_ns)
        return must_strdup("The names do not tell which kernels use tensor cores.");
    struct units_text used = units_percent(all->tensor_ns[TENSOR_YES], all->total_ns);
    if (unknown_ns < all->total_ns / 100)
        return must_format("Kernels that use tensor cores took %s of kernel time.", used.text);
    return must_format(
        "Kernels that use tensor cores took %s of kernel time; for another %s the name does not tell.",
        used.text, units_percent(unknown_ns, all->total_ns).text);
}

static const char *explain_occupancy(const struct occupancy_means *means) {
    if (means->estimated.weight > 0)
        return "Occupancy is estimated from launch shapes; \"at most\" is with a grid that fills the card.";
    if (means->theoretical.weight > 0)
        return "\"At most\" is the occupancy that the launch shapes allow, with a grid that fills the card.";
    return "Occupancy is unknown: it needs an NVIDIA card's compute capability, and each kernel's registers.";
}

void print_families(const struct page *page, const struct analysis *analysis) {
    if (!analysis->kernels.kernels.count)
        return;
    AUTO(trait_view_free) struct trait_view view;
    trait_view_build(&view, &analysis->kernels, &analysis->summary, analysis->process);
    page_heading(page, "Kernel families", "judged by name");
    print_family_table(page, &view);
    int64_t short_count = 0, short_ns = 0;
    for (EACH_ROW(const struct kernel_duration_row, row, &analysis->summary.tables[TABLE_KERNEL_DURATIONS])) {
        short_count += row->from_ns < SHORT_KERNEL_NS ? row->count : 0;
        short_ns += row->from_ns < SHORT_KERNEL_NS ? row->total_ns : 0;
    }
    AUTO_FREE char *tensor = describe_tensor_time(&view.all);
    page_paragraph(page, PAGE_INDENT, PAGE_PLAIN,
                   "%s Kernels under 10 µs are %s of the launches and %s of the time.", tensor,
                   units_percent(short_count, view.all.count).text,
                   units_percent(short_ns, view.all.total_ns).text);
    page_paragraph(page, PAGE_INDENT, PAGE_FAINT, "%s", explain_occupancy(&view.all.occupancy));
}
