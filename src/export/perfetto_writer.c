#include "export/perfetto_writer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { TRACE_PACKET = 1 };
enum {
    PACKET_TIME = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_TRACK = 60
};
enum { SEQUENCE_STATE_CLEARED = 1, SEQUENCE_NEEDS_STATE = 2 };
enum { INTERNED_ID = 1, INTERNED_TEXT = 2 };
enum {
    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT = 5,
    TRACK_COUNTER = 8
};
enum { OWNER_PID = 1, THREAD_TID = 2, THREAD_NAME = 5, PROCESS_NAME = 6 };
enum { EVENT_TYPE = 9, EVENT_TRACK = 11 };

/* The marks of a packet and of its one message. */
struct packet {
    size_t whole, content;
};

static struct packet begin_packet(struct perfetto_writer *writer, uint32_t field) {
    size_t whole = protobuf_begin(&writer->packet, TRACE_PACKET);
    protobuf_number(&writer->packet, PACKET_SEQUENCE, writer->sequence);
    return (struct packet){whole, protobuf_begin(&writer->packet, field)};
}

/* It ends with one more field, unless that is 0. */
static void end_packet(struct perfetto_writer *writer, struct packet packet, uint32_t field,
                       uint64_t number) {
    protobuf_end(&writer->packet, packet.content);
    if (field == PACKET_TIME)
        protobuf_number(&writer->packet, PACKET_FLAGS, SEQUENCE_NEEDS_STATE);
    if (field)
        protobuf_number(&writer->packet, field, number);
    protobuf_end(&writer->packet, packet.whole);
    protobuf_flush(&writer->packet, writer->out);
}

static void forget_texts(struct perfetto_writer *writer) {
    for (size_t i = 0; i < COUNT_OF(writer->interned); i++)
        intern_free(&writer->interned[i]);
}

void perfetto_start_sequence(struct perfetto_writer *writer) {
    forget_texts(writer);
    /* Sequence 1 is the tracing service's. */
    writer->sequence = MAX(writer->sequence, 1) + 1;
    end_packet(writer, begin_packet(writer, PACKET_INTERNED), PACKET_FLAGS, SEQUENCE_STATE_CLEARED);
}

void perfetto_writer_free(struct perfetto_writer *writer) {
    forget_texts(writer);
    free(writer->packet.bytes);
}

uint32_t perfetto_intern(struct perfetto_writer *writer, enum interned_kind kind, const char *text) {
    bool is_new;
    uint32_t id = intern_add(&writer->interned[kind], text, strlen(text), &is_new);
    if (!is_new)
        return id;
    struct packet packet = begin_packet(writer, PACKET_INTERNED);
    size_t entry = protobuf_begin(&writer->packet, kind);
    protobuf_number(&writer->packet, INTERNED_ID, id);
    protobuf_text(&writer->packet, INTERNED_TEXT, text);
    protobuf_end(&writer->packet, entry);
    end_packet(writer, packet, 0, 0);
    return id;
}

static struct packet begin_track(struct perfetto_writer *writer) {
    struct packet packet = begin_packet(writer, PACKET_TRACK);
    protobuf_number(&writer->packet, TRACK_UUID, ++writer->last_uuid);
    return packet;
}

static uint64_t add_owner(struct perfetto_writer *writer, int32_t pid, uint32_t tid, const char *name) {
    struct packet packet = begin_track(writer);
    size_t owner = protobuf_begin(&writer->packet, tid ? TRACK_THREAD : TRACK_PROCESS);
    protobuf_number(&writer->packet, OWNER_PID, pid);
    if (tid)
        protobuf_number(&writer->packet, THREAD_TID, tid);
    protobuf_text(&writer->packet, tid ? THREAD_NAME : PROCESS_NAME, name);
    protobuf_end(&writer->packet, owner);
    end_packet(writer, packet, 0, 0);
    return writer->last_uuid;
}

uint64_t perfetto_add_process(struct perfetto_writer *writer, int32_t pid, const char *name) {
    return add_owner(writer, pid, 0, name);
}

uint64_t perfetto_add_thread(struct perfetto_writer *writer, int32_t pid, uint32_t tid, const char *name) {
    return add_owner(writer, pid, tid, name);
}

uint64_t perfetto_add_track(struct perfetto_writer *writer, uint64_t parent, const char *name,
                            bool is_counter) {
    struct packet packet = begin_track(writer);
    protobuf_number(&writer->packet, TRACK_PARENT, parent);
    protobuf_text(&writer->packet, TRACK_NAME, name);
    if (is_counter)
        protobuf_text(&writer->packet, TRACK_COUNTER, "");
    end_packet(writer, packet, 0, 0);
    return writer->last_uuid;
}

void perfetto_write_event(struct perfetto_writer *writer, int type, uint64_t track, int64_t time_ns,
                          struct protobuf *fields) {
    struct packet packet = begin_packet(writer, PACKET_EVENT);
    protobuf_number(&writer->packet, EVENT_TYPE, type);
    protobuf_number(&writer->packet, EVENT_TRACK, track);
    if (fields && fields->size) {
        protobuf_append(&writer->packet, fields->bytes, fields->size);
        fields->size = 0;
    }
    end_packet(writer, packet, PACKET_TIME, MAX(time_ns, 0));
}

static uint64_t take_other_lane(struct lanes *lanes, struct perfetto_writer *writer, int64_t start_ns,
                                int64_t end_ns) {
    bool reuses = lanes->others.count && lanes->others.items[0].end_ns <= start_ns;
    struct lane lane = {end_ns, reuses ? lanes->others.items[0].uuid
                                       : perfetto_add_track(writer, lanes->parent, lanes->name, false)};
    if (!reuses)
        *LIST_APPEND(&lanes->others) = lane;
    struct lane *heap = lanes->others.items;
    size_t count = lanes->others.count, at = reuses ? 0 : count - 1;
    for (; at && heap[(at - 1) / 2].end_ns > end_ns; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].end_ns < heap[child].end_ns;
        if (heap[child].end_ns >= end_ns)
            break;
        heap[at] = heap[child];
    }
    heap[at] = lane;
    return lane.uuid;
}

uint64_t lanes_place(struct lanes *lanes, struct perfetto_writer *writer, int64_t start_ns, int64_t end_ns) {
    size_t depth = lanes->open_ends.count;
    while (depth && lanes->open_ends.items[depth - 1] <= start_ns)
        depth--;
    lanes->open_ends.count = depth;
    if (depth == lanes->max_depth || (depth && lanes->open_ends.items[depth - 1] < end_ns))
        return take_other_lane(lanes, writer, start_ns, end_ns);
    *LIST_APPEND(&lanes->open_ends) = end_ns;
    return lanes->uuid;
}

void lanes_free(struct lanes *lanes) {
    free(lanes->name);
    free(lanes->open_ends.items);
    free(lanes->others.items);
}
