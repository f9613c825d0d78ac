#pragma once

/* An event's arguments as a TrackEvent's debug annotations. */

#include "export/perfetto_writer.h"
#include "export/terms.h"

/* An argument_encoder, whose context is the perfetto_writer. */
void perfetto_encode_args(void *writer, const char *text, FILE *out);
void perfetto_add_term(struct perfetto_writer *writer, struct protobuf *fields, const struct term *term);
