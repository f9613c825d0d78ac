#include "serve/send.h"

#include "serve/listener.h"

#include <event2/buffer.h>
#include <event2/http.h>

static void release_reply(const void *bytes, size_t size, void *context) {
    (void)size, (void)context;
    free((void *)bytes);
}

void send_reply(struct evhttp_request *http, struct exchange *exchange, const char *policy) {
    struct evbuffer *body = evhttp_request_get_output_buffer(http);
    if (exchange->status == STATUS_OK && exchange->file_fd >= 0) {
        if (evbuffer_add_file(body, exchange->file_fd, 0, -1) == 0)
            exchange->file_fd = -1;
        else
            exchange_fail(exchange, STATUS_FAILED, "cannot read the file to be sent; try again");
    }
    enum http_status status = exchange->status;
    const char *const headers[][2] = {
        {"Content-Type", exchange->content_type ?: TYPE_BINARY},
        {"Content-Security-Policy", policy},
        {"Cache-Control", "no-store"},
        {"Referrer-Policy", "no-referrer"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Cross-Origin-Opener-Policy", "same-origin"},
        {"Content-Disposition", status == STATUS_OK ? exchange->disposition : NULL},
        {"WWW-Authenticate", status == STATUS_UNAUTHORIZED ? "Bearer" : NULL},
        {"Retry-After",
         status == STATUS_TOO_MANY || status == STATUS_BUSY || status == STATUS_NO_ROOM ? "1" : NULL},
        {"Connection", status == STATUS_TOO_MANY ? "close" : NULL},
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (headers[i][1])
            evhttp_add_header(evhttp_request_get_output_headers(http), headers[i][0], headers[i][1]);
    if (exchange->reply_size &&
        evbuffer_add_reference(body, exchange->reply, exchange->reply_size, release_reply, NULL) == 0)
        exchange->reply = NULL;
    listener_allow_long_reply(http);
    evhttp_send_reply(http, (int)status, NULL, NULL);
}
