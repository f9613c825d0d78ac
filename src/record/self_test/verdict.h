#pragma once

#include "record/checkup.h"
#include "wire/vendors.h"

/* Holds a profile of the self-test's job against what that does. What gputap cannot record of the maker is
 * not checked. */
int self_test_judge(const char *profile_path, enum card_maker maker, check_list *checks, struct error *err);
