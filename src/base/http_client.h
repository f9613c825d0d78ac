#pragma once

/* Blocking HTTP and HTTPS calls by libcurl, which is loaded at the first one. Certificates are always
 * verified, and no redirect is followed. No message here holds the URL, which may hold a password. */

#include "base/error.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zero it, then set `url`; the texts stay the caller's. One thread at a time: another thread takes a copy
 * with `connection` set to NULL. */
struct http_client {
    const char *url;     /* what each request's path is appended to */
    const char *token;   /* sent as a bearer token */
    const char *ca_file; /* trusted in place of the system's authorities */
    /* To sign for S3, such as "aws:amz:us-east-1:s3". A body from a file needs the caller's own header
     * x-amz-content-sha256. */
    const char *sigv4, *access_key, *secret_key;
    bool ignores_proxy;        /* that of the environment */
    const atomic_bool *cancel; /* once true, a call fails within a second, with ECANCELED */
    void *connection;
};

struct http_request {
    const char *method;         /* NULL is GET */
    const char *path;           /* already escaped */
    const char *const *headers; /* "Name: value", ending with NULL */
    /* `body_size` bytes: at `body`, or else in `body_fd` from `body_offset` on. */
    const void *body;
    int body_fd;
    int64_t body_offset, body_size;
    int64_t reply_limit; /* in bytes, past which the call fails with EFBIG; 0 is 1 MiB */
    int reply_fd;        /* if not 0, the body of a 2xx reply is written there */
    int64_t timeout_ns;  /* for the whole call; with 0, it fails once nothing has moved for 30 s */
};

struct http_reply {
    int status;
    char *body; /* ends with a NUL */
    size_t size;
    char *headers;
};

/* Succeeds if a whole reply came, whatever its status. It fails with EKEYREJECTED if the certificate is not
 * trusted. The reply needs freeing even if it fails. */
int http_call(struct http_client *client, const struct http_request *request, struct http_reply *reply,
              struct error *err);
/* The value of a header, which the caller frees, or NULL. */
char *http_reply_header(const struct http_reply *reply, const char *name);
void http_reply_free(struct http_reply *reply);
void http_client_close(struct http_client *client);

/* Text as one segment of a path, or one value of a query. The caller frees. */
char *http_escape(const char *text);
