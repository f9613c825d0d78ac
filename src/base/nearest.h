#pragma once

/* Finds the names that a user may have meant. Header only: the probe uses it too. */

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define NEAREST_COUNT 3
#define NEAREST_NAME_SIZE 96

/* Zero it, then set the first. */
struct nearest {
    const char *wanted;
    size_t count;
    struct near_name {
        size_t distance;
        char text[NEAREST_NAME_SIZE];
    } names[NEAREST_COUNT + 1];
};

/* The edits between two texts that are shorter than NEAREST_NAME_SIZE, whatever their case. */
static inline size_t nearest_edits(const char *left, const char *right) {
    size_t row[NEAREST_NAME_SIZE], length = strlen(right);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *left; left++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced =
                diagonal + (tolower((unsigned char)*left) != tolower((unsigned char)right[j - 1]));
            diagonal = row[j];
            size_t shifted = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            row[j] = replaced < shifted ? replaced : shifted;
        }
    }
    return row[length];
}

/* Keeps a name that holds the wanted one, or is a few edits from it. */
static inline void nearest_offer(struct nearest *nearest, const char *name) {
    size_t length = strlen(name), wanted = strlen(nearest->wanted), allowed = 1 + wanted / 4;
    if (length >= NEAREST_NAME_SIZE || wanted >= NEAREST_NAME_SIZE || length + allowed < wanted)
        return;
    size_t distance = length <= wanted + allowed ? nearest_edits(nearest->wanted, name) : length - wanted;
    if (distance > allowed && !strcasestr(name, nearest->wanted))
        return;
    for (size_t i = 0; i < nearest->count; i++)
        if (strcmp(nearest->names[i].text, name) == 0)
            return;
    size_t at = nearest->count;
    for (; at && nearest->names[at - 1].distance > distance; at--)
        nearest->names[at] = nearest->names[at - 1];
    nearest->names[at].distance = distance;
    memcpy(nearest->names[at].text, name, length + 1);
    nearest->count += nearest->count < NEAREST_COUNT;
}

struct nearest_text {
    char text[NEAREST_COUNT * (NEAREST_NAME_SIZE + 2) + 32];
};

/* "; did you mean A, B?", or `otherwise`, which is short. */
static inline struct nearest_text nearest_describe(const struct nearest *nearest, const char *otherwise) {
    struct nearest_text result;
    char *end = stpcpy(result.text, nearest->count ? "; did you mean " : otherwise);
    for (size_t i = 0; i < nearest->count; i++)
        end = stpcpy(stpcpy(end, nearest->names[i].text), i + 1 < nearest->count ? ", " : "?");
    return result;
}
