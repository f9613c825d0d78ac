#pragma once

/* `doctor --self-test`: starts a throwaway job on a maker's first card, and records it twice. */

#include "record/checkup.h"
#include "wire/vendors.h"

/* `cupti_path` may be NULL. */
void self_test_run(enum card_maker maker, const char *cupti_path, check_list *checks);
