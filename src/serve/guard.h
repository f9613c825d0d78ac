#pragma once

/* The gate of `gputap view`. It keeps out the machine's other users, and the other sites that the user's
 * browser has open. */

#include "serve/gate.h"

#define TICKET_PATH "/open"

struct guard {
    struct gate gate;
    struct token token, ticket;
    int64_t ticket_ends_ns; /* 0 while none is out */
};

/* It must not move afterwards. */
int guard_open(struct guard *guard, struct error *err);
/* As ?token= of TICKET_PATH it leads to the page once, within a minute. It is for a command line, which the
 * machine's other users can read. */
const char *guard_hand_out_ticket(struct guard *guard);
/* Whether that is the ticket, at that time of CLOCK_BOOTTIME. It is then used up. */
bool guard_take_ticket(struct guard *guard, const char *given, int64_t now_ns);
