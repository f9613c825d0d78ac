#pragma once

/* The packets and tracks of a Perfetto trace. Field numbers are those of its perfetto_trace.proto. */

#include "export/protobuf.h"
#include "store/row_list.h"

enum { EVENT_BEGIN = 1, EVENT_END = 2, EVENT_INSTANT = 3, EVENT_COUNTER = 4 };
enum interned_kind { INTERNED_CATEGORY = 1, INTERNED_NAME = 2, INTERNED_KEY = 3 };

struct perfetto_writer {
    FILE *out;
    uint32_t sequence;
    uint64_t last_uuid;
    struct protobuf packet;
    struct intern_table interned[INTERNED_KEY + 1];
};

/* Starts the packets of one process, whose texts are interned anew. */
void perfetto_start_sequence(struct perfetto_writer *writer);
void perfetto_writer_free(struct perfetto_writer *writer);
uint32_t perfetto_intern(struct perfetto_writer *writer, enum interned_kind kind, const char *text);

/* Each returns the uuid of a new track. */
uint64_t perfetto_add_process(struct perfetto_writer *writer, int32_t pid, const char *name);
uint64_t perfetto_add_thread(struct perfetto_writer *writer, int32_t pid, uint32_t tid, const char *name);
uint64_t perfetto_add_track(struct perfetto_writer *writer, uint64_t parent, const char *name,
                            bool is_counter);

/* `fields` are further ones of the TrackEvent, and may be NULL. It empties them. */
void perfetto_write_event(struct perfetto_writer *writer, int type, uint64_t track, int64_t time_ns,
                          struct protobuf *fields);

struct lane {
    int64_t end_ns;
    uint64_t uuid;
};

/* Slices on one track must nest. Those that would not get further tracks of the same name. */
struct lanes {
    uint64_t uuid, parent;
    char *name;
    size_t max_depth;
    LIST(int64_t) open_ends;  /* of the first track, innermost last */
    LIST(struct lane) others; /* a heap, with the earliest end first */
};

/* The track for a slice. Slices must come in the order of their starts. */
uint64_t lanes_place(struct lanes *lanes, struct perfetto_writer *writer, int64_t start_ns, int64_t end_ns);
void lanes_free(struct lanes *lanes);
