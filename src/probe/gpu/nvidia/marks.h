#pragma once

/* Finds out, without waiting, whether the GPU work that is queued now ever ends.
 *
 * The driver's only way to ask is an event on the whole context, and that breaks any graph capture that is
 * open, including one that began before the gate was there to see it. So at the start it is asked only
 * if the job keeps a card busy without a pause, as endless work does and a job that sits in a capture does
 * not. */

#include <stdbool.h>

bool marks_are_needed(void);
/* On every card in use, with the gate closed and clear. False while a capture is open. */
bool marks_place(void);
/* Also true if there are none. */
bool marks_are_reached(void);
void marks_release(void);
