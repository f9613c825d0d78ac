#pragma once

/* A model's way from the findings of profile 0, through the tools, to an answer. */

#include "assist/answer.h"
#include "assist/chat.h"
#include "assist/toolbox.h"

/* Set the first five. */
struct inquiry {
    struct toolbox *toolbox;
    const char *model, *question; /* the question may be NULL */
    int64_t max_turns, time_ns;
    json_t *request; /* the next one */
    struct answer answer;
};

/* Makes the first request, and sends nothing. It needs inquiry_free even if it fails. */
int inquiry_begin(struct inquiry *inquiry, struct error *err);
/* Fills `answer`. */
int inquiry_run(struct inquiry *inquiry, struct chat *chat, struct error *err);
void inquiry_free(struct inquiry *inquiry);
