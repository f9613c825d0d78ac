#include "report/text_report.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
void print_families(const struct page *page, const struct analysis *analysis) {}
