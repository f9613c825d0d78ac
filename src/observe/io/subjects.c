#include "observe/io/subjects.h"

#include <arpa/inet.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/un.h>

void endpoint_format(int family, const __u8 *address, unsigned port, char text[ENDPOINT_TEXT_SIZE]) {
    static const __u8 mapped[12] = {[10] = 0xff, 0xff};
    if (family == AF_INET6 && memcmp(address, mapped, sizeof mapped) == 0) {
        family = AF_INET;
        address += sizeof mapped;
    }
    char host[INET6_ADDRSTRLEN] = "";
    inet_ntop(family, address, host, sizeof host);
    snprintf(text, ENDPOINT_TEXT_SIZE, family == AF_INET ? "%s:%hu" : "[%s]:%hu", host, (unsigned short)port);
}

static __attribute__((format(printf, 3, 4))) void set(struct subject *subject, bool is_peer,
                                                      const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    subject->is_peer = is_peer;
    vsnprintf(subject->text, sizeof subject->text, format, arguments);
    va_end(arguments);
}

/* An abstract address begins with a NUL. */
static void set_unix_address(struct subject *subject, const char *path, int size) {
    bool is_abstract = !*path;
    set(subject, true, "unix:%s%.*s", is_abstract ? "@" : "", size - is_abstract, path + is_abstract);
}

static void set_socket(struct subject *subject, const struct subject_record *record, const char *text) {
    const struct endpoints *ends = &record->ends;
    bool is_internet = ends->family == AF_INET || ends->family == AF_INET6;
    const char *protocol = ends->protocol == IPPROTO_TCP   ? "tcp"
                           : ends->protocol == IPPROTO_UDP ? "udp"
                                                           : "ip";
    char local[ENDPOINT_TEXT_SIZE];
    if (is_internet && ends->peer_port) {
        subject->is_peer = true;
        endpoint_format(ends->family, ends->peer, ends->peer_port, subject->text);
    } else if (is_internet && ends->local_port) {
        endpoint_format(ends->family, ends->local, ends->local_port, local);
        set(subject, false, "%s:[%s]", protocol, local);
    } else if (record->text_size) {
        set_unix_address(subject, text, (int)record->text_size);
    } else {
        set(subject, false, "socket:[%llu]", record->inode);
    }
}

static void set_path(struct subject *subject, const char *parts, size_t size, bool is_whole) {
    char *end = stpcpy(subject->text, is_whole ? "" : "…");
    stpcpy(end, "/"); /* for the root, which has no parts */
    while (size) {
        const char *before = memrchr(parts, '\0', size - 1), *part = before ? before + 1 : parts;
        *end++ = '/';
        end = stpcpy(end, part);
        size = part - parts;
    }
    subject->is_peer = false;
}

void subject_of_record(const struct subject_record *record, struct subject *subject) {
    const char *text = (const char *)(record + 1);
    int size = (int)record->text_size;
    if (record->kind == SUBJECT_SOCKET)
        set_socket(subject, record, text);
    else if (record->kind == SUBJECT_PIPE)
        set(subject, false, "pipe:[%llu]", record->inode);
    else if (record->kind == SUBJECT_PATHLESS)
        set(subject, false, "%s%.*s", size && *text == '[' ? "anon_inode:" : "", size, text);
    else
        set_path(subject, text, size, record->kind == SUBJECT_PATH);
}

bool subject_of_address(const void *bytes, size_t size, struct subject *subject) {
    union {
        sa_family_t family;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    } address = {0};
    size = MIN(size, sizeof address.local);
    memcpy(&address, bytes, size);
    subject->is_peer = true;
    if (address.family == AF_INET && size >= sizeof address.v4)
        endpoint_format(AF_INET, (const __u8 *)&address.v4.sin_addr, ntohs(address.v4.sin_port),
                        subject->text);
    else if (address.family == AF_INET6 && size >= offsetof(struct sockaddr_in6, sin6_scope_id))
        endpoint_format(AF_INET6, address.v6.sin6_addr.s6_addr, ntohs(address.v6.sin6_port), subject->text);
    else if (address.family == AF_UNIX && size > sizeof address.family)
        set_unix_address(subject, address.local.sun_path, (int)(size - sizeof address.family));
    else
        return false;
    return true;
}

void subject_of_path(const char *folder, const char *path, size_t size, struct subject *subject) {
    folder = folder && *path != '/' ? folder : "";
    set(subject, false, "%s%s%.*s", folder, *folder && strcmp(folder, "/") != 0 ? "/" : "", (int)size, path);
}
