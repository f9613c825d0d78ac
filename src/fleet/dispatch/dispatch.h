#pragma once

/* The server's nodes and captures, as the rest of the server sees them. */

#include "fleet/order.h"
#include "serve/route.h"

struct fleet;

extern const struct service dispatch_service, text_report_service;
extern const char dispatch_tables[];

/* Resumes the captures that the catalogue lists as running. Storage is open by then, and closes later. */
int dispatch_open(struct fleet *fleet, struct error *err);
void dispatch_close(struct fleet *fleet);
void dispatch_measure(struct fleet *fleet);

/* Any thread may call the rest, also within a catalogue_begin. */

/* Whether a running capture names the instance, and still waits for its part. */
bool dispatch_awaits_part(struct fleet *fleet, const char *capture, const char *instance);
/* Once the part is durable, and before it is acknowledged. False if the capture has gone on without it: then
 * it must be refused. Saying it twice is harmless. */
bool dispatch_take_part(struct fleet *fleet, const char *capture, const char *instance);

/* Shows why the capture waits for storage, until that next takes a part or the profile. */
void dispatch_note_delay(struct fleet *fleet, const char *id, const struct error *cause);
