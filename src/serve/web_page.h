#pragma once

/* The page that web/ builds: one HTML file that holds its script and styles. */

extern const char web_page[];
/* Its Content-Security-Policy, which allows that script and those styles by their hashes. */
extern const char web_page_policy[];
