#include "serve/web_page.h"

#include "web_paths.h"

#define EMBED_TEXT(name, path) \
    __asm__(".pushsection .rodata\n.globl " #name "\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection")

EMBED_TEXT(web_page, WEB_PAGE_PATH);
EMBED_TEXT(web_page_policy, WEB_POLICY_PATH);
