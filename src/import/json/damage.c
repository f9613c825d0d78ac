#include "import/json/damage.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/units.h"

#include <stdbool.h>

static const struct {
    const char *one, *many, *outcome;
} wordings[JSON_DAMAGE_COUNT] = {
    [JSON_DAMAGE_CUT_ENTRY] = {"truncated event or value", "truncated events or values", "left out"},
    [JSON_DAMAGE_JUNK] = {"stretch of junk that is not JSON, such as log text or NUL bytes",
                          "stretches of junk that is not JSON, such as log text or NUL bytes",
                          "skipped, with any event that was overwritten there"},
    [JSON_DAMAGE_ESCAPE] = {"string with a backslash that is no escape, as in a Windows path",
                            "strings with backslashes that are no escapes, as in a Windows path",
                            "the backslashes are kept as written"},
    [JSON_DAMAGE_QUOTE] = {"string with a stray or missing quote", "strings with a stray or missing quote",
                           "read up to the next field"},
    [JSON_DAMAGE_ENCODING] = {"string with a bad encoding (invalid UTF-8 or raw control bytes)",
                              "strings with a bad encoding (invalid UTF-8 or raw control bytes)",
                              "invalid bytes are read as U+FFFD"},
    [JSON_DAMAGE_NON_FINITE] = {"non-finite number (inf or nan)", "non-finite numbers (inf or nan)",
                                "read as null"},
    [JSON_DAMAGE_EMPTY_VALUE] = {"empty value", "empty values", "read as null"},
    [JSON_DAMAGE_BARE_WORD] = {"bare word or malformed number", "bare words or malformed numbers",
                               "read as if it were a string"},
    [JSON_DAMAGE_COMMA] = {"missing, doubled or trailing comma", "missing, doubled or trailing commas",
                           "nothing is lost"},
    [JSON_DAMAGE_COLON] = {"missing colon", "missing colons", "nothing is lost"},
    [JSON_DAMAGE_BRACKET] = {"missing or stray bracket", "missing or stray brackets",
                             "the fields near it may be misplaced"},
};

char *json_place_text(struct json_place place) {
    return must_format("line %lld, byte %s", (long long)place.line, units_count(place.byte).text);
}

static char *describe(const struct json_fault *fault, enum json_damage kind) {
    AUTO_FREE char *place = json_place_text(fault->first);
    bool is_one = fault->count == 1;
    return must_format("has %s %s, %sat %s; %s", units_count(fault->count).text,
                       is_one ? wordings[kind].one : wordings[kind].many, is_one ? "" : "first ", place,
                       wordings[kind].outcome);
}

char *json_damage_text(const struct json_fault faults[JSON_DAMAGE_COUNT], enum json_damage kind) {
    const struct json_fault *end = &faults[JSON_DAMAGE_TRUNCATED], *cuts = &faults[JSON_DAMAGE_CUT_ENTRY];
    if (!faults[kind].count || (kind == JSON_DAMAGE_CUT_ENTRY && end->count))
        return NULL;
    if (kind != JSON_DAMAGE_TRUNCATED)
        return describe(&faults[kind], kind);
    AUTO_FREE char *place = json_place_text(end->first), *cut_place = json_place_text(cuts->first);
    AUTO_FREE char *loss =
        !cuts->count
            ? must_strdup("")
            : must_format(", and %s cut %s left out, from %s", units_count(cuts->count).text,
                          cuts->count == 1 ? "event or value is" : "events or values are", cut_place);
    return must_format(
        "is truncated at %s: all that is whole is kept%s; copy the file again, or let its writer finish",
        place, loss);
}
