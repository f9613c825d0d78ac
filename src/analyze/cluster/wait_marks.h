#pragma once

/* What a thread that stands still waits for, by the names in its stack. STAND_WORKING where they do not tell.
 */

#include "analyze/cluster/standstill.h"
#include "store/cpu/tree.h"

/* By the native frames above the innermost Python frame. */
enum stand_kind wait_by_native(const struct native_node *node);
/* By the libraries' frames within the user's innermost. */
enum stand_kind wait_by_library(const struct stack_node *stack);
/* By the frames that count however far out they are, such as a loader's. */
enum stand_kind wait_by_outer(const struct stack_node *node);
/* By the text of a line of the user's. */
enum stand_kind wait_by_line(const char *line);
