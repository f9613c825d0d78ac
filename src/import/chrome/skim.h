#pragma once

/* A trace repeats a few thousand events, in which only times and ids vary. Skimming takes those numbers out
 * of an event and hashes the rest, so that each distinct rest is checked and understood only once. It trusts
 * nothing to its own guesses: a hash counts only after a full parse has agreed with the skim. */

#include "import/json/text.h"

enum variable {
    VARIABLE_TS, /* these two in nanoseconds */
    VARIABLE_DUR,
    VARIABLE_ID,
    VARIABLE_CORRELATION,
    VARIABLE_EXTERNAL_ID,
    VARIABLE_DROPPED,
    VARIABLE_COUNT,
};

#define MAX_SPOTS 12

struct skim {
    uint64_t hash[2];
    int64_t values[VARIABLE_COUNT]; /* 0 where the event has no such spot */
    uint32_t offset, size;          /* the offset is the caller's */
};

/* Where the numbers were taken from. */
struct spots {
    struct spot {
        struct json_text text;
        enum variable variable;
    } items[MAX_SPOTS];
    size_t count;
};

/* `at` is an object's brace in padded bytes. False if the object does not seem to end before `end`. */
bool skim_event(const char *at, const char *end, struct skim *skim_ret);
bool skim_event_and_spots(const char *at, const char *end, struct skim *skim_ret, struct spots *spots_ret);
