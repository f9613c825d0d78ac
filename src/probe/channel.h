#pragma once

/* The probe's end of the memory that it shares with the recorder. */

#include "wire/session.h"

/* Always mapped once a capture has begun. Between captures it is private memory that nobody reads, so a
 * thread that is late with a record does no harm. */
extern struct session *session;

bool channel_connect(int session_fd);
void channel_disconnect(void);
/* Whether the recorder still lives and beats. For the probe's thread. */
bool channel_lease_holds(void);

/* The name's offset in session->names, or 0 if they are full. For the probe's thread. */
uint32_t channel_intern(const char *name);
/* Waits a little for room, then drops and counts. For the probe's thread. */
void channel_send_gpu_record(const struct gpu_record *record);

/* Takes the page faults of the calls' ring now, and not on the job's threads. */
void channel_prepare_for_calls(void);
/* For any thread. It never waits. */
static inline void channel_send_call(const struct call_record *record) {
    if (!ring_write(RING_OF(session->call_ring), record))
        session->dropped[PROBE_SOURCE_CALLS]++;
}

/* Writes a sentence for the report into one of the session's texts. */
void channel_explain(char text[SESSION_TEXT_SIZE], const char *format, ...)
    __attribute__((format(printf, 2, 3)));
