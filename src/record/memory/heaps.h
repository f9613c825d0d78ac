#pragma once

/* Turns checked records into rows of memory_events. `row` has what every kind shares: the time, device,
 * thread, stack, address, bytes and stream. */

#include "record/target.h"
#include "store/memory/rows.h"
#include "store/row_list.h"
#include "wire/memory.h"

#define MEMORY_MOST_DEVICES 256

static inline void memory_store(struct target *target, struct memory_event_row row,
                                enum memory_action action) {
    row.action = action;
    spool_add_row(target->stream, TABLE_MEMORY_EVENTS, &row);
    target->events[SOURCE_ID_MEMORY]++;
}

/* PyTorch's caching allocator. Set `target` and zero the rest. */
struct allocator_rows {
    struct target *target;
    int64_t begin_ns;
    bool is_listed;
    /* What changed while the listing was taken, which may show it as before or as after. */
    struct intern_table early_blocks;
    LIST(struct memory_event_row) early_segments;
    struct {
        bool is_used, has_given_up;
        uint64_t given_up_for; /* the stack of the request for which it did */
    } devices[MEMORY_MOST_DEVICES];
};

void allocator_rows_add(struct allocator_rows *rows, const struct memory_record *record,
                        struct memory_event_row row);
void allocator_rows_close(struct allocator_rows *rows);

/* What the job takes from the driver itself. Set `target` and zero the rest. */
struct driver_rows {
    struct target *target;
    struct tally handles, mappings;
};

bool driver_rows_have_room(const struct driver_rows *rows);
void driver_rows_add(struct driver_rows *rows, const struct memory_record *record,
                     struct memory_event_row row);
void driver_rows_close(struct driver_rows *rows);
