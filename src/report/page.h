#pragma once

/* The text report's lines. Whatever is printed through here is made safe for a terminal and fits the width.
 */

#include <stdbool.h>
#include <stdio.h>

#define PAGE_INDENT 2
#define PAGE_USUAL_WIDTH 110

struct page {
    FILE *out;
    int width;
    bool colour;
    const struct findings *findings; /* that open it; or NULL */
};

/* The nearest width that the tables are laid out for. */
int page_width_for(int columns);

enum page_style { PAGE_PLAIN, PAGE_STRONG, PAGE_FAINT, PAGE_ALERT };

/* Prints text that is printable already, with no line end. */
void page_put(const struct page *page, enum page_style style, const char *text);
/* A rule across the page that starts a part. */
void page_title(const struct page *page, const char *text);
/* `remark` follows the name, and may be NULL. */
void page_heading(const struct page *page, const char *name, const char *remark);
/* Wrapped at spaces. */
void page_paragraph(const struct page *page, int indent, enum page_style style, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
