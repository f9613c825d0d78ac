#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One per collective that the process took part in. */
struct collective_event_row {
    int64_t start_ns, end_ns;
};

#define COLLECTIVE_EVENT_COLUMNS COLUMN(start_ns), COLUMN(end_ns)
