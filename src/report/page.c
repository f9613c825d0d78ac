#include "report/page.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#define MIN_WIDTH 60
#define MAX_WIDTH 200

/* A name from the job can be thousands of characters long. */
#define MAX_PARAGRAPH_WIDTH 1500

int page_width_for(int columns) {
    return MAX(MIN_WIDTH, MIN(MAX_WIDTH, columns));
}

void page_put(const struct page *page, enum page_style style, const char *text) {
    static const char *const codes[] = {[PAGE_STRONG] = "1", [PAGE_FAINT] = "2", [PAGE_ALERT] = "1;33"};
    if (page->colour && style != PAGE_PLAIN)
        fprintf(page->out, "\033[%sm%s\033[0m", codes[style], text);
    else
        fputs(text, page->out);
}

void page_title(const struct page *page, const char *text) {
    AUTO_FREE char *shown = text_fit(text, page->width - 6, TEXT_CUT_END);
    fputs("\n── ", page->out);
    page_put(page, PAGE_STRONG, shown);
    fputc(' ', page->out);
    for (int column = text_width(shown) + 4; column < page->width; column++)
        fputs("─", page->out);
    fputc('\n', page->out);
}

void page_heading(const struct page *page, const char *name, const char *remark) {
    fputc('\n', page->out);
    page_put(page, PAGE_STRONG, name);
    AUTO_FREE char *shown = text_printable(remark);
    bool fits = text_width(name) + 2 + text_width(shown) <= page->width;
    if (remark && fits) {
        fputs("  ", page->out);
        page_put(page, PAGE_FAINT, shown);
    }
    fputc('\n', page->out);
    if (!fits)
        page_paragraph(page, PAGE_INDENT, PAGE_FAINT, "%s", remark);
}

static bool binds_tightly(const char *line, const char *space) {
    bool before_unit = isdigit((unsigned char)space[-1]) && strcspn(space + 1, " ,.;") <= strlen("GiB");
    bool after_label =
        space - line >= 4 && (strncmp(space - 4, "rank", 4) == 0 || strncmp(space - 3, "pid", 3) == 0);
    return before_unit || after_label;
}

/* The last space up to `end` at which a line may break, or NULL. */
static const char *find_break(const char *line, const char *end) {
    for (const char *at = end; at > line; at--)
        if (*at == ' ' && !binds_tightly(line, at))
            return at;
    return NULL;
}

void page_paragraph(const struct page *page, int indent, enum page_style style, const char *format, ...) {
    char *raw;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&raw, format, args);
    va_end(args);
    if (length < 0)
        return;
    AUTO_FREE char *text = text_fit(raw, MAX_PARAGRAPH_WIDTH, TEXT_CUT_END);
    free(raw);
    for (char *line = text; *line; line += strspn(line, " ")) {
        const char *end = text_advance(line, page->width - indent);
        const char *space = *end ? find_break(line, end) : NULL;
        size_t size = (space ? space : end) - line;
        char following = line[size];
        line[size] = '\0';
        fprintf(page->out, "%*s", indent, "");
        page_put(page, style, line);
        fputc('\n', page->out);
        line += size;
        *line = following;
    }
}
