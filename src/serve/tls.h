#pragma once

/* The server's side of TLS 1.2 and 1.3. */

#include "base/error.h"

struct event_base;

/* Both files are PEM, and the names must outlive it. They are read again when they change. */
struct tls *tls_open(const char *certificate_file, const char *key_file, struct error *err);
/* A link that has no descriptor yet, or NULL. */
struct bufferevent *tls_make_link(struct tls *tls, struct event_base *events);
/* It takes NULL too. */
void tls_close(struct tls *tls);
