#pragma once

/* Records garbage collections, through gc.callbacks. With the GIL. */

void collections_put_in(void);
void collections_take_out(void);
