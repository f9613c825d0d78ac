/* Python frames, from the names that profilers give them. */

#include "base/cleanup.h"
#include "base/text.h"
#include "import/chrome/event.h"
#include "import/json/scan.h"

#include <string.h>

#define MAX_LINE_DIGITS 9
#define MAX_STACK_FRAMES 4096

struct piece {
    const char *at, *end;
};

struct frame {
    struct piece function, file;
    int32_t line;
};

static bool is_built_in(const char *name) {
    return text_starts_with(name, "<built-in ");
}

/* Reads back over the line number that ends at `end`, and returns the mark before it, or NULL. */
static const char *find_line(const char *start, const char *end, char mark, int32_t *line_ret) {
    const char *digits = end;
    while (digits > start && json_is_digit(digits[-1]) && end - digits < MAX_LINE_DIGITS)
        digits--;
    if (digits == end || digits == start || digits[-1] != mark)
        return NULL;
    *line_ret = (int32_t)strtol(digits, NULL, 10);
    return digits - 1;
}

static struct frame split(const char *at, const char *end) {
    int32_t line;
    const char *mark;
    /* PyTorch: "file(line): function" */
    for (const char *close = at; (close = memmem(close, end - close, "): ", 3)); close++)
        if ((mark = find_line(at, close, '(', &line)))
            return (struct frame){{close + 3, end}, {at, mark}, line};
    /* VizTracer: "function (file:line)" */
    const char *open = memmem(at, end - at, " (", 2);
    if (open && end[-1] == ')' && (mark = find_line(open + 2, end - 1, ':', &line)))
        return (struct frame){{at, open}, {open + 2, mark}, line};
    /* XLA: "$file:line function" */
    at += at < end && *at == '$';
    const char *space = memchr(at, ' ', end - at);
    if (space && (mark = find_line(at, space, ':', &line)))
        return (struct frame){{space + 1, end}, {at, mark}, line};
    static const char built_in[] = "<built-in>";

    return (struct frame){{at, end}, {built_in, built_in + (is_built_in(at) ? strlen(built_in) : 0)}, 0};
}

static uint32_t name_of(struct sink *sink, struct piece piece) {
    return piece.end > piece.at ? sink_name(sink, piece.at, piece.end - piece.at) : 0;
}

static struct python_stack_row row_of(struct sink *sink, struct frame frame) {
    struct python_stack_row row = {.function = name_of(sink, frame.function), .line = frame.line};
    row.file = name_of(sink, frame.file);
    return row;
}

void frames_drop_address(struct json_buffer *name) {
    const char *address = is_built_in(name->bytes) ? strstr(name->bytes, " at 0x") : NULL;
    if (address && name->bytes[name->size - 1] == '>') {
        name->size = address - name->bytes;
        json_buffer_add(name, ">", 1);
    }
}

uint32_t frames_of_call(struct sink *sink, uint32_t name) {
    AUTO_FREE char *text = must_strdup(sink_name_text(sink, name));
    struct python_stack_row row = row_of(sink, split(text, text + strlen(text)));
    /* A call is named by the line of its `def`. */
    row.first_line = row.line;
    return sink_frame(sink, row);
}

uint32_t frames_of_stack(struct sink *sink, const char *text) {
    uint32_t stack = 0;
    struct json_buffer name = {0};
    /* The innermost frame comes first. */
    const char *end = text + strlen(text);
    for (int count = 0; end > text && count < MAX_STACK_FRAMES; count++) {
        const char *at = end;
        while (at > text && at[-1] != ';')
            at--;
        if (at < end) {
            name.size = 0;
            json_buffer_add(&name, at, end - at);
            frames_drop_address(&name);
            struct python_stack_row row = row_of(sink, split(name.bytes, name.bytes + name.size));
            row.parent_id = stack;
            stack = sink_frame(sink, row);
        }
        end = at - (at > text);
    }
    free(name.bytes);
    return stack;
}
