#pragma once

#include "probe/hook.h"

/* Forwards calls one at a time, in the order of their arrival: under a mutex one thread could starve the
 * rest. A call that stays inside for 0.5 s loses its turn, as it may be waiting for the next one's work. */
hook_handler turns_forward;
