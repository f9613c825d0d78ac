#pragma once

/* Takes a step's losses without waiting for the GPU. */

#include "probe/steps/entry_points.h"

/* What autograd is handed, as it was before a gradient scaler multiplied it. */
call_reader loss_of_backward, loss_note_scaling, loss_check_scaling;
/* What a framework returns. */
call_reader loss_of_result, loss_of_megatron;

/* When the outermost call in a role ends. */
void loss_end_call(enum step_role role);

/* For the probe's thread: sends the losses that have come from the GPU. True while more are due. */
bool loss_collect(void);
/* With the GIL, once the watch has ended. */
void loss_release(void);
