#pragma once

#include "observe/cards.h"
#include "store/manifest.h"

/* Puts the cards' memory figures into the devices of a process, which must still be running. A device that
 * only the driver knows of, because tracing is off, is added under its number on the node. */
void card_memory_apply(const struct cards *cards, struct process_info *process);
