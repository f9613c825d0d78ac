#pragma once

/* Counts the names on each track of one source, and finds the events of the rare ones. */

#include "store/zoom/merger.h"

struct census {
    enum zoom_source source;
    struct tally names;    /* zoom_name_row by track and name */
    event_list candidates; /* the first events of each name */
    bool is_full;
};

void census_add(struct census *census, const struct zoom_event *events, size_t count);
/* Appends the rare events in order of start, and the zoom_name_row of each name. Frees the census. */
void census_finish(struct census *census, const struct row_list *tracks, slice_list *rare,
                   struct row_list *names);
void census_free(struct census *census);
