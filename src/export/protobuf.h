#pragma once

/* Writes protocol buffers. Zero is the empty message; free(message.bytes) releases it. */

#include <stdint.h>
#include <stdio.h>

struct protobuf {
    unsigned char *bytes;
    size_t size, capacity;
};

void protobuf_number(struct protobuf *message, uint32_t field, uint64_t number);
void protobuf_fixed64(struct protobuf *message, uint32_t field, uint64_t number);
void protobuf_double(struct protobuf *message, uint32_t field, double number);
void protobuf_text(struct protobuf *message, uint32_t field, const char *text);
/* A number of a packed field, between protobuf_begin and protobuf_end. */
void protobuf_packed(struct protobuf *message, uint64_t number);
/* Fields that are encoded already. */
void protobuf_append(struct protobuf *message, const void *bytes, size_t size);

/* Starts a field that holds a message, and returns the mark for its end. */
size_t protobuf_begin(struct protobuf *message, uint32_t field);
void protobuf_end(struct protobuf *message, size_t mark);

/* Writes the fields so far, and forgets them. */
void protobuf_flush(struct protobuf *message, FILE *out);
