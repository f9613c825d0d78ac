#pragma once

/* HIP and ROCTX each report to one callback, which a new tool overwrites unasked. Neither can be asked
 * whether it has one, so the pointer is found from the code that sets it. */

/* NULL if the library lacks the function, or that is not of a known shape. */
void *_Atomic *slot_set_by(void *library, const char *function);
