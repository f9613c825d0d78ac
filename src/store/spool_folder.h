#pragma once

/* The folder that a capture writes into, from its claim to its renaming. */

#include "base/error.h"

struct spool_folder {
    char *path;
    /* What it is renamed to. NULL where a rename cannot replace the user's empty folder, as at a mount
     * point: the capture then writes in that folder, and its manifest says when it is whole. */
    char *final_path;
    int fd; /* holds the lock that marks the capture as live */
};

int spool_folder_claim(struct spool_folder *folder, const char *profile_path, struct error *err);
/* Sets disk space aside, so that a capture which fills the disk can still be saved. */
void spool_folder_reserve(const struct spool_folder *folder);
void spool_folder_release_reserve(const struct spool_folder *folder);
int spool_folder_publish(const struct spool_folder *folder, struct error *err);
void spool_folder_remove(const struct spool_folder *folder);
void spool_folder_close(struct spool_folder *folder);
/* Removes all that gputap writes in a profile's folder, and nothing else. */
void spool_folder_empty(int fd);
