#include "store/summary/collectives.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"

struct collectives *collectives_start(const struct names *names) {
    return NULL;
}
void collectives_add_span(struct collectives *collectives, const struct span_row *span) {}
void collectives_add_work(struct collectives *collectives, const struct gpu_event_row *event,
                          const struct launch *launch) {}
int collectives_finish(struct collectives *collectives, struct profile *profile, size_t process,
                       struct row_list *rows, struct error *err) {
    return 0;
}
