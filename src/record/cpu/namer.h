#pragma once

/* A thread that names native functions as their records pass through. A large library's symbols may be slow
 * to read, and must hold up neither the sampling nor the other sources. */

#include "record/cpu/records.h"

struct namer;

/* The same work, on the caller's thread. */
void namer_name_now(record_list *records);

/* NULL, with errno, if no thread can be started. */
struct namer *namer_start(void);
/* Moves the records in. Returns how many are on their way now. */
size_t namer_put(struct namer *namer, record_list *records);
/* Appends those that are done. */
void namer_take(struct namer *namer, record_list *records);
/* Appends all the rest, and frees the namer. */
void namer_finish(struct namer *namer, record_list *records);
