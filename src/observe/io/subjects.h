#pragma once

/* Files, sockets and addresses as text. */

#include "observe/io/bpf/records.h"

#include <stddef.h>

#define ENDPOINT_TEXT_SIZE 56

/* The file or peer of a call. The text is empty if it has none. */
struct subject {
    bool is_peer;
    char text[2 * MAX_PATH_BYTES + 2 * MAX_NAME_PART_BYTES];
};

/* "10.0.0.1:80" or "[::1]:80". An IPv4 address within IPv6 is shown as IPv4. */
void endpoint_format(int family, const __u8 *address, unsigned port, char text[ENDPOINT_TEXT_SIZE]);
/* The record's text follows it. */
void subject_of_record(const struct subject_record *record, struct subject *subject);
/* The job chose these bytes. False if they are no address. */
bool subject_of_address(const void *bytes, size_t size, struct subject *subject);
/* A path that a call was given, from `folder` if that is not NULL and the path is relative. */
void subject_of_path(const char *folder, const char *path, size_t size, struct subject *subject);
