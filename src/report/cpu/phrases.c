#include "base/cleanup.h"
#include "base/text.h"
#include "report/cpu/parts.h"
#include "report/wording.h"

#include <string.h>

/* How much of the text is an operator's name, whose brackets pair with nothing. */
static size_t measure_operator(const char *text) {
    size_t length = strlen("operator");
    if (!text_starts_with(text, "operator"))
        return 0;
    if (text[length] == ' ')
        return length + 1;
    return length + (text_starts_with(text + length, "()") ? 2 : strspn(text + length, "<>=-"));
}

char *native_name_shorten(const char *name) {
    static const char anonymous[] = "(anonymous namespace)::";
    if (!strchr(name, '('))
        return must_strdup(name);
    char *text = must_calloc(strlen(name) + 1, 1), *end = text;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        size_t kept = measure_operator(at);
        if (text_starts_with(at, anonymous)) {
            at += strlen(anonymous) - 1;
        } else if (kept) {
            end = depth ? end : mempcpy(end, at, kept);
            at += kept - 1;
        } else if (*at == '<' || *at == '(') {
            depth++;
        } else if (*at == '>' || *at == ')') {
            depth -= depth > 0;
        } else if (!depth && text_starts_with(at, " const")) {
            at += strlen(" const") - 1;
        } else if (!depth && (text_starts_with(at, " [clone") || text_starts_with(at, " &"))) {
            break;
        } else if (!depth && *at == ' ') {
            end = at[1] == '<' ? end : text; /* what came before was the return type */
        } else if (!depth) {
            *end++ = *at;
        }
    }
    *end = '\0';
    return *text ? text : strcpy(text, name); /* NOLINT(clang-analyzer-security.insecureAPI.strcpy) */
}

char *describe_library(const char *path) {
    if (!path)
        return NULL;
    const char *slash = strrchr(path, '/');
    char *name = must_strdup(slash ? slash + 1 : path);
    char *suffix = strstr(name, ".cpython-") ?: strstr(name, ".so");
    if (suffix && suffix > name)
        *suffix = '\0';
    return name;
}

char *describe_wait_place(const struct cpu_wait_place *place) {
    if (!place->call)
        return must_strdup("waits too short for their stack to be read");
    AUTO_FREE char *call = native_name_shorten(place->call->code.function);
    AUTO_FREE char *caller = place->caller && place->caller != place->user_line
                                 ? native_name_shorten(place->caller->code.function)
                                 : NULL;
    AUTO_FREE char *line = place->user_line ? describe_code(&place->user_line->code) : NULL;
    return must_format("%s%s%s%s%s", call, caller ? " in " : "", caller ?: "", line ? ", under " : "",
                       line ?: "");
}

char *describe_thread(const struct cpu_thread *thread) {
    return must_format("%u%s%s", thread->time.tid, thread->name ? " " : "", thread->name ?: "");
}
