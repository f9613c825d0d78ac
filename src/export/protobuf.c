#include "export/protobuf.h"

#include "base/memory.h"

#include <string.h>

#define MAX_VARINT_BYTES 10

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_SIZED = 2 };

static unsigned char *make_room(struct protobuf *message, size_t size) {
    if (!message->bytes || message->capacity - message->size < size)
        message->bytes = must_resize(message->bytes, message->capacity = 2 * (message->size + size) + 1, 1);
    return message->bytes + message->size;
}

static size_t encode(unsigned char *bytes, uint64_t number) {
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = number | 0x80;
    bytes[size] = number;
    return size + 1;
}

void protobuf_packed(struct protobuf *message, uint64_t number) {
    message->size += encode(make_room(message, MAX_VARINT_BYTES), number);
}

void protobuf_append(struct protobuf *message, const void *bytes, size_t size) {
    memcpy(make_room(message, size), bytes, size);
    message->size += size;
}

void protobuf_number(struct protobuf *message, uint32_t field, uint64_t number) {
    protobuf_packed(message, field << 3 | WIRE_VARINT);
    protobuf_packed(message, number);
}

void protobuf_fixed64(struct protobuf *message, uint32_t field, uint64_t number) {
    protobuf_packed(message, field << 3 | WIRE_FIXED64);
    protobuf_append(message, &number, sizeof number);
}

void protobuf_double(struct protobuf *message, uint32_t field, double number) {
    protobuf_packed(message, field << 3 | WIRE_FIXED64);
    protobuf_append(message, &number, sizeof number);
}

void protobuf_text(struct protobuf *message, uint32_t field, const char *text) {
    size_t mark = protobuf_begin(message, field);
    protobuf_append(message, text, strlen(text));
    protobuf_end(message, mark);
}

/* One byte is kept for the size, which is enough for most. */
size_t protobuf_begin(struct protobuf *message, uint32_t field) {
    protobuf_packed(message, field << 3 | WIRE_SIZED);
    protobuf_packed(message, 0);
    return message->size;
}

void protobuf_end(struct protobuf *message, size_t mark) {
    unsigned char head[MAX_VARINT_BYTES];
    size_t size = message->size - mark, more = encode(head, size) - 1;
    if (more) {
        make_room(message, more);
        memmove(message->bytes + mark + more, message->bytes + mark, size);
        message->size += more;
    }
    memcpy(message->bytes + mark - 1, head, more + 1);
}

void protobuf_flush(struct protobuf *message, FILE *out) {
    if (message->size)
        fwrite_unlocked(message->bytes, 1, message->size, out);
    message->size = 0;
}
