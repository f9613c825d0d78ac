#include "serve/tls.h"

#include "base/log.h"
#include "base/memory.h"
#include "serve/stamp.h"

#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

/* For TLS 1.2: forward secrecy and authenticated encryption, as all of TLS 1.3 has. */
#define CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"

struct tls {
    const char *certificate_file, *key_file;
    struct stamp certificate_stamp, key_stamp;
    SSL_CTX *context;
};

static int explain(struct error *err, const char *what, const char *path, const char *fix) {
    unsigned long code = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return error_set(err, "cannot use %s as the %s: %s; %s", path, what, reason ?: "no reason given", fix);
}

static int configure(const struct tls *tls, SSL_CTX *context, struct error *err) {
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) ||
        !SSL_CTX_set_cipher_list(context, CIPHERS))
        return error_set(err, "cannot set up TLS; check the OpenSSL settings of this machine");
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    /* Most connections are idle agents'. */
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    /* Else a key with a passphrase would make it ask at the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (SSL_CTX_use_certificate_chain_file(context, tls->certificate_file) != 1)
        return explain(err, "certificate", tls->certificate_file,
                       "give a PEM file with the server's certificate first");
    if (SSL_CTX_use_PrivateKey_file(context, tls->key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return explain(err, "key", tls->key_file,
                       "give the certificate's own key, as PEM without a passphrase");
    return 0;
}

/* A failure leaves it as it was. */
static int load_if_changed(struct tls *tls, struct error *err) {
    bool has_new_certificate = stamp_renew(&tls->certificate_stamp, tls->certificate_file);
    if (!stamp_renew(&tls->key_stamp, tls->key_file) && !has_new_certificate && tls->context)
        return 0;
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (configure(tls, context, err) < 0) {
        SSL_CTX_free(context);
        return -1;
    }
    SSL_CTX_free(tls->context);
    tls->context = context;
    return 0;
}

struct tls *tls_open(const char *certificate_file, const char *key_file, struct error *err) {
    struct tls *tls = must_calloc(1, sizeof *tls);
    *tls = (struct tls){.certificate_file = certificate_file, .key_file = key_file};
    if (load_if_changed(tls, err) == 0)
        return tls;
    tls_close(tls);
    return NULL;
}

struct bufferevent *tls_make_link(struct tls *tls, struct event_base *events) {
    struct error err;
    if (load_if_changed(tls, &err) < 0)
        log_line("%s. The earlier certificate stays in use.", err.message);
    SSL *session = SSL_new(tls->context);
    return session ? bufferevent_openssl_socket_new(events, -1, session, BUFFEREVENT_SSL_ACCEPTING,
                                                    BEV_OPT_CLOSE_ON_FREE)
                   : NULL;
}

void tls_close(struct tls *tls) {
    if (tls)
        SSL_CTX_free(tls->context);
    free(tls);
}
