#include "report/text_report.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
void tell_collectives(const struct page *page, const struct overview *overview) {}
void print_collectives(const struct page *page, const struct overview *overview) {}
