#include "attach/container.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <string.h>

#define HEX_DIGITS "0123456789abcdef"
#define STATIC_POD_UID_LENGTH 32

void container_parse_cgroups(const char *text, struct container *container) {
    *container = (struct container){0};
    /* The last of each counts: a node can be a container itself. */
    for (const char *at = text; *at;) {
        size_t length = strspn(at, HEX_DIGITS);
        if (length == sizeof container->id - 1)
            memcpy(container->id, at, length);
        at += length ? length : 1;
    }
    for (const char *at = text; (at = strstr(at, "pod")); at++) {
        size_t length = strspn(at + 3, HEX_DIGITS "-_");
        if (length == sizeof container->pod_uid - 1 || length == STATIC_POD_UID_LENGTH)
            snprintf(container->pod_uid, sizeof container->pod_uid, "%.*s", (int)length, at + 3);
    }
    /* systemd writes the uid's dashes as underscores. */
    for (char *mark; (mark = strchr(container->pod_uid, '_'));)
        *mark = '-';
}

/* The kubelet keeps a folder NAMESPACE_NAME_UID for each pod, and neither name can hold an underscore. */
static void name_pod(struct container *container) {
    memcpy(container->pod, container->pod_uid, sizeof container->pod_uid);
    AUTO_CLOSEDIR DIR *logs = opendir("/var/log/pods");
    for (const struct dirent *entry; logs && (entry = readdir(logs));) {
        const char *name = entry->d_name, *first = strchr(name, '_'), *last = strrchr(name, '_');
        if (first != last && strcmp(last + 1, container->pod_uid) == 0)
            snprintf(container->pod, sizeof container->pod, "%.*s/%.*s", (int)(first - name), name,
                     (int)(last - first - 1), first + 1);
    }
}

void container_of_process(const struct process *process, struct container *container) {
    AUTO_FREE char *text = file_read(process->dir_fd, "cgroup", 1 << 20, NULL);
    container_parse_cgroups(text ? text : "", container);
    if (*container->pod_uid)
        name_pod(container);
}
