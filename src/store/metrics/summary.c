#pragma GCC diagnostic ignored "-Wunused-parameter"
#include "store/summary/layers.h"

int counters_summarise(struct profile *profile, size_t process, const struct names *names,
                       struct row_list tables[TABLE_COUNT], struct error *err) {
    return 0;
}
