#pragma once

/* What a model wrote, and which of the findings that it cites are real. */

#include "report/page.h"
#include "store/json.h"

struct answer {
    const char *model;
    json_t *findings;        /* all of the profile's, by id */
    json_t *cited, *unknown; /* by id: the findings that the text cites, and nulls for those that are none */
    char *text;              /* NULL until there is one */
    bool was_cut, was_hurried;
    int64_t turns, sent_bytes;
};

/* Takes the whole reply of the tool `findings`. */
void answer_open(struct answer *answer, const char *model, const char *findings);
/* In place of an earlier text. */
void answer_take(struct answer *answer, const char *text, bool was_cut);
/* What to tell the model about its citations, or NULL if they are sound. The caller frees. */
char *answer_objection(const struct answer *answer);
void answer_print(const struct answer *answer, const struct page *page);
void answer_print_json(const struct answer *answer, FILE *out);
void answer_free(struct answer *answer);
