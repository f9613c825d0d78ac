#include "report/text_report.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
void tell_steps(const struct page *page, const struct overview *overview) {}
void print_steps(const struct page *page, const struct analysis *analysis) {}
