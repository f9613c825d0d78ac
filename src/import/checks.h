#pragma once

#include "store/profile.h"

/* Adds warnings of what imported traces lack, which shows only once their events are linked. */
int checks_warn(struct profile *profile, struct error *err);
